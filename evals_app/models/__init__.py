from evals_app.models.automation import Delivery, Schedule, Webhook
from evals_app.models.health import TierStats
from evals_app.models.packs import PackVersion, StoredPack
from evals_app.models.plans import StoredPlan
from evals_app.models.runs import Lease, Outcome, PackRun, Run, Trial, TrialDetail, Worker
from evals_app.models.stats import CaseStats
from evals_app.models.studies import Study

__all__ = [
    "CaseStats",
    "Delivery",
    "Lease",
    "Outcome",
    "PackRun",
    "PackVersion",
    "Run",
    "Schedule",
    "StoredPack",
    "StoredPlan",
    "Study",
    "TierStats",
    "Trial",
    "TrialDetail",
    "Webhook",
    "Worker",
]
