"""A pack version's cases, ready to be looked up by name, tag and input."""

from collections.abc import Iterable

from django.utils.functional import cached_property

from evals_app.grading.assertions import with_inner, without_score_names
from evals_app.grading.findings import JUDGE_SCORE
from evals_app.models import PackVersion
from evals_app.packs.pack import Case, Pack, Scenario
from evals_app.runs.sized_cache import SizedCache
from harnesses_app.lib.text import Json

# How many cases a process keeps indexed. A small pack counts as `LEAST_SIZE`, which bounds the number of packs.
CACHED_CASES, LEAST_SIZE = 100_000, 500


class CaseIndex:
    """Many requests share one of these, so do not change it. Its pack lacks the texts of fixtures."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        # A trial's `position` is an index into this.
        self.cases = pack.cases()
        self._varying_inputs: dict[str, list[str]] = {}

    @cached_property
    def scenarios(self) -> dict[str, Scenario]:
        return {scenario.id: scenario for scenario in self.pack.scenarios}

    @cached_property
    def tags(self) -> set[str]:
        return {tag for scenario in self.pack.scenarios for tag in scenario.tags}

    @cached_property
    def input_names(self) -> set[str]:
        names = set(self.pack.inputs)
        for scenario in self.pack.scenarios:
            names.update(scenario.inputs, *(variant.inputs for variant in scenario.variants))
        return names

    @cached_property
    def has_rubric(self) -> bool:
        return any(scenario.rubric for scenario in self.pack.scenarios)

    @cached_property
    def score_names(self) -> set[str]:
        names = {fields["name"] for fields in self._assertions if has_score_name(fields)}
        for scenario in self.pack.scenarios:
            if scenario.rubric:
                names.update(call.name for call in scenario.rubric.calls)
        return names

    @cached_property
    def check_names(self) -> set[str]:
        """The names under which its checks and criteria can fail."""
        names = self.score_names | {fields["type"] for fields in self._assertions}
        return names | {JUDGE_SCORE} if self.has_rubric else names

    @property
    def _assertions(self) -> list[Json]:
        return [fields for scenario in self.pack.scenarios for fields in with_inner(scenario.all_assertions)]

    def varying_inputs(self, scenario: Scenario) -> list[str]:
        """The names of the inputs that are not the same in all the scenario's cases."""
        if scenario.id not in self._varying_inputs:
            rows = [variant.inputs for variant in scenario.variants]
            names = dict.fromkeys(name for row in rows for name in row)
            self._varying_inputs[scenario.id] = [
                name for name in names if any(row.get(name) != rows[0].get(name) for row in rows)
            ]
        return self._varying_inputs[scenario.id]

    def siblings(self, position: int) -> list[Case]:
        """The cases just before and after this one, if they are of the same scenario."""
        case = self.cases[position]
        nearby = self.cases[max(position - 1, 0) : position + 2]
        return [other for other in nearby if other is not case and other.scenario is case.scenario]


def has_score_name(fields: Json) -> bool:
    """Whether a stored check gives a named score. In a check of a tool call, "name" is the tool's without "tool"."""
    return bool(fields.get("name")) and ("tool" in fields or "name" not in without_score_names(fields))


_indexes = SizedCache[CaseIndex](CACHED_CASES)


def case_indexes(versions: Iterable[PackVersion]) -> dict[int, CaseIndex]:
    """By each version's id, in at most one query. Defer the versions' content, which is read only the first time."""
    # The digest is in the cache's key because SQLite may give a deleted row's id to another.
    keys = {version.pk: (version.pk, version.digest) for version in versions}
    found = {pk: index for pk, key in keys.items() if (index := _indexes.get(key))}
    missing = PackVersion.objects.filter(pk__in=keys.keys() - found.keys()).values_list("pk", "content")
    for pk, content in missing.iterator(chunk_size=10):
        found[pk] = CaseIndex(Pack.model_validate(content | {"texts": {}}))
        _indexes.put(keys[pk], found[pk], max(len(found[pk].cases), LEAST_SIZE))
    return found


def case_index(version: PackVersion) -> CaseIndex:
    return case_indexes([version])[version.pk]
