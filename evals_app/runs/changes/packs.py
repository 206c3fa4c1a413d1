"""What differs between two versions of a pack, case by case."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from evals_app.models import PackRun, PackVersion
from evals_app.packs.pack import IMAGE_KEY_PREFIX, Case, Pack
from evals_app.runs.changes.change import Change, Kind
from evals_app.runs.changes.diffs import Diff, as_text, field_diffs
from harnesses_app.lib.text import Json, counted

_MOST_NAMED = 5


def pack_changes(before: PackRun, after: PackRun, case: str | None) -> Iterator[Change]:
    if before.version_id == after.version_id:
        return
    if case is None:
        yield Change(Kind.PACK, "the pack changed", partial(_pack_diffs, before, after))
        return
    old, new = (_cases(_read(each, case)).get(case) for each in (before, after))
    if diffs := field_diffs("case", _fields(old) if old else {}, _fields(new) if new else {}, of=case):
        yield Change(Kind.PACK, "this case changed in the pack", diffs.copy)


def _read(pack_run: PackRun, case: str | None = None) -> Pack:
    """With a `case`, the pack has only what that case needs, which is much quicker for a large one."""
    content = PackVersion.objects.values_list("content", flat=True).get(pk=pack_run.version_id)
    if case is not None:
        content["scenarios"] = [each for each in content["scenarios"] if case.startswith(each["id"])]
        for scenario in content["scenarios"]:
            variants = scenario.get("variants", [])
            wanted = [each for each in variants if case == f"{scenario['id']}[{each['label']}]"]
            scenario["variants"] = wanted or variants[:1]
    return Pack.model_validate(content)


def _cases(pack: Pack) -> dict[str, Case]:
    return {case.name: case for case in pack.cases()}


def _pack_diffs(before: PackRun, after: PackRun) -> list[Diff]:
    old_pack, new_pack = _read(before), _read(after)
    own_fields = {"name", "harness_name", "min_pack_pass_rate"}
    diffs = field_diffs("pack", *(each.model_dump(include=own_fields) for each in (old_pack, new_pack)))
    old, new = _cases(old_pack), _cases(new_pack)
    if added := [name for name in new if name not in old]:
        diffs.append(Diff("case", counted(len(added), "case"), None, "\n".join(added)))
    if removed := [name for name in old if name not in new]:
        diffs.append(Diff("case", counted(len(removed), "case"), "\n".join(removed), None))
    # One edit of a scenario changes all its variants alike, and is listed once.
    cases_by_diff: dict[Diff, list[str]] = defaultdict(list)
    for name in new:
        if name in old:
            old_fields, new_fields = _fields(old[name]), _fields(new[name])
            if old_fields != new_fields:
                for diff in field_diffs("case", old_fields, new_fields):
                    cases_by_diff[diff].append(name)
    for diff, names in cases_by_diff.items():
        diffs.append(Diff("case", f"{diff.where} of {_named(names)}", diff.before, diff.after))
    return diffs


def _fields(case: Case) -> Json:
    """All that is written for the case, before inputs fill it. Files have their text in place of their key."""
    scenario, texts = case.scenario, case.pack.texts
    checks = scenario.assertions + case.variant.assertions
    fields: Json = {
        "description": scenario.description,
        "expected output": scenario.expected_output,
        "checks": "\n".join(map(as_text, checks)),
        "state": texts.get(scenario.state_key or ""),
        "verbatim setting": scenario.is_verbatim,
    }
    for name in ("history", "turns", "user", "tools", "mcp_providers", "reference", "tags"):
        fields[name.replace("_", " ")] = getattr(scenario, name)
    fields = {name: value or None for name, value in fields.items()}
    if rubric := scenario.rubric:
        fields |= {"rubric": rubric.text, "minimum score": rubric.min_score, "judge": rubric.model}
        for criterion in rubric.criteria:
            fields[f"criterion {criterion.name}"] = criterion.text
            fields[f"minimum score for {criterion.name}"] = criterion.min_score
    fields |= {f"input {name}": value for name, value in (case.inputs | case.structures).items()}
    fields |= case.settings
    for path, key in case.fixtures:
        fields[f"fixture {path}"] = _binary(key) if key.startswith(IMAGE_KEY_PREFIX) else texts[key]
    if len(case.fixtures) > 1:
        fields["list of fixtures"] = "\n".join(path for path, _ in case.fixtures)
    for file in scenario.workspace:
        fields[f"file {file.path}"] = _binary(file.key) if file.is_binary else texts[file.key]
    return fields


def _binary(key: str) -> str:
    return f"A file that is not text, with the digest {key[-12:]}."


def _named(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {counted(rest, 'other case')}" if rest > 0 else "")
