from evals_app.models.automation import Delivery, Schedule, Webhook
from evals_app.models.first_steps import HiddenFirstSteps, ModelCheck, chosen_model
from evals_app.models.health import HealthCheck, TierStats
from evals_app.models.labels import Label, ReviewDraw
from evals_app.models.pack_files import PackBlob, PackConflict, PackFolder, PackRevision
from evals_app.models.packs import PackVersion, StoredPack
from evals_app.models.plans import StoredPlan
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.models.runs import Lease, PackRun, ProviderNotice, Run, Trial, TrialDetail, Worker
from evals_app.models.stats import CaseStats
from evals_app.models.studies import Study, StudyInput

__all__ = [
    "CaseStats",
    "Delivery",
    "HealthCheck",
    "HiddenFirstSteps",
    "Label",
    "Lease",
    "ModelCheck",
    "PackBlob",
    "PackConflict",
    "PackFolder",
    "PackRevision",
    "PackRun",
    "PackVersion",
    "ProviderNotice",
    "ReviewDraw",
    "RubricDraft",
    "Run",
    "Schedule",
    "StoredPack",
    "StoredPlan",
    "Study",
    "StudyInput",
    "TierStats",
    "Trial",
    "TrialDetail",
    "Webhook",
    "Worker",
    "chosen_model",
]
