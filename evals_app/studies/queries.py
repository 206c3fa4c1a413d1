from evals_app.models import Study
from evals_app.runs.queries import Cursor, Page


def list_studies(org_id: str, kind: str, wanted: Cursor) -> Page[Study]:
    """Newest first, as their ids sort."""
    studies = (
        Study.objects.filter(org=org_id, kind=kind).defer("result", "rounds", "evidence").order_by("-pk")
    )
    if wanted.cursor:
        (last_id,) = wanted.parts(r"(\w+)")
        studies = studies.filter(pk__lt=last_id)
    rows = list(studies[: wanted.size + 1])
    return Page(rows[: wanted.size], rows[wanted.size - 1].pk if len(rows) > wanted.size else None)
