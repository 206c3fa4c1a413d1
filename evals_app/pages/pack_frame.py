"""What every tab of a pack's page has above it."""

from evals_app.health.totals import by_agent, standing
from evals_app.models import StoredPack
from harnesses_app.definitions.queries import existing
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent


def frame_context(pack: StoredPack, tab: str) -> Json:
    """The context of packs/frame.html."""
    checks = by_agent(pack.org_id, [pack.agent_id]).get(pack.agent_id)
    return {
        "pack": pack,
        "tab": tab,
        "agent": existing(Agent, pack.org_id).filter(name=pack.agent_id).first(),
        "health": checks and standing(checks),
    }
