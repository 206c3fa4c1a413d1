from evals_app.models.packs import PackVersion, StoredPack
from evals_app.models.runs import Lease, Outcome, PackRun, Run, Trial, TrialDetail
from evals_app.models.stats import CaseStats

__all__ = [
    "CaseStats",
    "Lease",
    "Outcome",
    "PackRun",
    "PackVersion",
    "Run",
    "StoredPack",
    "Trial",
    "TrialDetail",
]
