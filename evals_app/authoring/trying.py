"""Running an unsaved scenario on the workers, as a draft run."""

from evals_app.authoring.scenario_files import ScenarioDraft, check_draft
from evals_app.models import Run, StoredPack
from evals_app.packs.pack import Pack, Scenario
from evals_app.packs.scenarios.code_checks import has_code
from evals_app.runs.admission import Admission
from evals_app.runs.create import create_run
from evals_app.runs.requests import RunFields
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

VARIANTS_TRIED = 3


def try_draft(actor: Actor, stored: StoredPack, draft: ScenarioDraft, options: Json) -> Run:
    """The run feeds no statistics, and the pack stays as it is. `options` are fields of `RunFields`."""
    request = parse(RunFields, options | {"pack": stored.agent_id})
    checked = check_draft(actor, stored, draft)
    if checked.scenario is None:
        raise UserError("Nothing was tried, because of the errors under Problems. Fix them first.")
    plan = Admission(actor, request, unsaved=_pack_of_one(checked.pack, checked.scenario)).plan()
    variants = len(checked.scenario.variants)
    if variants > VARIANTS_TRIED:
        plan.warn(f"This tries only the first {VARIANTS_TRIED} of the {variants:,} variants.")
    return create_run(plan, Run.WorkedBy.WORKERS, created_by=actor.name, purpose=Run.Purpose.DRAFT)


def _pack_of_one(pack: Pack, scenario: Scenario) -> Pack:
    """Every try stores its pack, so this leaves out the other scenarios and their files."""
    scenario = scenario.model_copy(update={"variants": scenario.variants[:VARIANTS_TRIED]})
    used = {*scenario.fixture_keys, *(file.key for file in scenario.workspace), scenario.state_key}
    texts = {key: text for key, text in pack.texts.items() if key in used or has_code(scenario)}
    return pack.model_copy(update={"scenarios": [scenario], "texts": texts, "min_pack_pass_rate": None})
