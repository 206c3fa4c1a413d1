"""Checking an edit to a large pack while it is typed, by reading only the scenario files that it bears on."""

from functools import lru_cache
from pathlib import PurePosixPath

from evals_app.models import PackVersion, StoredPack
from evals_app.packs.allowance import Allowance
from evals_app.packs.limits import MAX_CASES
from evals_app.packs.loader import MANIFEST
from evals_app.packs.pack import Pack, Scenario
from evals_app.packs.storage.file_paths import is_program_path, is_scenario_path
from evals_app.stored_packs.loading import Loaded, is_listed_by_loader, load_tree
from evals_app.stored_packs.revisions import Contents, Tree

# A pack with fewer cases is read whole in a moment.
MANY_CASES = 50


def load_changed_scenarios(
    stored: StoredPack, before: Tree, after: Tree, contents: Contents, allowance: Allowance
) -> Loaded | None:
    """The current version, with the changed scenarios in it. None if only reading the whole pack would do."""
    changed = before.changes_to(after.files)
    if stored.is_broken or stored.current is None or stored.current.case_count < MANY_CASES:
        return None
    attachments = [path for path in changed if not is_scenario_path(path)]
    # Whether a script may be added depends on the workspaces of all the scenarios.
    if any(is_listed_by_loader(path) or is_program_path(path) for path in attachments):
        return None
    current = _parsed(stored.current.pk, stored.current.digest)
    paths = [path for path, etag in changed.items() if etag and is_scenario_path(path)]
    readers = _readers([path for path in attachments if path in before.files], current, after, contents)
    if MANIFEST in readers:
        return None
    paths = sorted({*paths, *readers})
    replaced = {*changed, *paths}
    kept = [scenario for scenario in current.scenarios if _path(scenario) not in replaced]
    part = load_tree(stored, after, contents, allowance, only=paths)
    # A scenario that has the id of a changed one is read too, so that the loader reports the two.
    same_id = [_path(each) for each in kept if any(_may_clash(each, new) for new in part.pack.scenarios)]
    if same_id:
        paths += same_id
        kept = [scenario for scenario in kept if _path(scenario) not in same_id]
        part = load_tree(stored, after, contents, allowance, only=paths)
    scenarios = sorted(
        [*kept, *part.pack.scenarios], key=lambda each: (PurePosixPath(each.file).suffix, each.file)
    )
    if sum(len(scenario.variants) or 1 for scenario in scenarios) > MAX_CASES:
        return None
    pack = current.model_copy(update={"scenarios": scenarios, "texts": current.texts | part.pack.texts})
    # The manifest's warnings depend on all the scenarios, so those of the last save stand.
    problems = [each for each in part.problems if each["is_error"] or each["file"] != MANIFEST]
    problems += [each for each in stored.problems if each["file"] not in replaced and each not in problems]
    return Loaded(pack, problems, part.attached)


def _readers(attachments: list[str], current: Pack, tree: Tree, contents: Contents) -> set[str]:
    """The scenario files, and the manifest, that may read one of these files."""
    if not attachments:
        return set()
    names = [PurePosixPath(path).name for path in attachments]
    documents = {
        path: etag for path, etag in tree.files.items() if path == MANIFEST or is_scenario_path(path)
    }
    texts = contents.fetch(documents.values())
    readers = {
        path for path, etag in documents.items() if any(name.encode() in texts[etag] for name in names)
    }
    # These reach files that they do not name.
    for scenario in current.scenarios:
        has_chosen_fixtures = any(variant.fixtures for variant in scenario.variants)
        has_filled_path = any(path.endswith(tuple(names)) for path, _ in scenario.fixtures)
        if scenario.workspace or has_chosen_fixtures or has_filled_path:
            readers.add(_path(scenario))
    return readers & documents.keys()


def _path(scenario: Scenario) -> str:
    return f"scenarios/{scenario.file}"


def _may_clash(one: Scenario, other: Scenario) -> bool:
    """Whether the two could have a case with one name. A case is named `id` or `id[label]`."""
    return one.id.partition("[")[0] == other.id.partition("[")[0]


@lru_cache(maxsize=4)
def _parsed(version_id: int, digest: str) -> Pack:
    """The digest is part of the key, since a restored database may give an id to another version."""
    return Pack.model_validate(PackVersion.objects.get(pk=version_id).content)
