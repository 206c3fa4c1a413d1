"""The fields that say how to run a pack, which several pages have."""

from evals_app.models import CaseStats, chosen_model
from evals_app.packs.backend_names import BACKENDS
from evals_app.studies.rules import read_named_score_drop
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Harness
from harnesses_app.pages.base import Page, lines_of

_FIELDS = ("model", "harness", "repeat", "backend", "judge_model", "concurrency")
_SHARES = ("tolerance", "max_cost_increase", "max_latency_increase")


def budget_fields(typed: dict[str, str]) -> Json:
    """The limits on trials and on dollars that were typed. People write $2 as readily as 2."""
    given = {name: typed.get(name, "").strip() for name in ("max_trials", "max_cost")}
    given["max_cost"] = given["max_cost"].removeprefix("$") or given["max_cost"]
    return {name: text for name, text in given.items() if text}


class RunFormPage(Page):
    def run_choices(self) -> Json:
        used = (
            CaseStats.objects.filter(pack__org=self.org_id, is_cleared=False)
            .values_list("model", flat=True)
            .distinct()
        )
        chosen = filter(None, [chosen_model(self.org_id)])
        return {
            "models": sorted({*self.model_choices(), *used, *chosen}),
            "harnesses": list(listed(Harness, self.org_id).values_list("name", flat=True)),
            "backends": list(BACKENDS),
        }

    def run_fields(self) -> Json:
        given = {name: text for name in _FIELDS if (text := self.typed.get(name, "").strip())}
        given |= budget_fields(self.typed)
        return given | {name: lines_of(self.typed.get(name, ""), ",") for name in ("scenarios", "tags")}

    def gate_fields(self) -> Json:
        """The fields of `GateRules`, from studies/gate_fields.html."""
        given: Json = {name: text for name in _SHARES if (text := self.typed.get(name, "").strip())}
        try:
            drops = [
                read_named_score_drop(text) for text in lines_of(self.typed.get("max_score_drop", ""), ",")
            ]
        except ValueError as error:
            raise UserError(f"For the fall of a score, {error}.", field="max_score_drop") from None
        if len(dict(drops)) < len(drops):
            raise UserError("Give each score one limit.", field="max_score_drop")
        return given | {"max_score_drop": dict(drops)}
