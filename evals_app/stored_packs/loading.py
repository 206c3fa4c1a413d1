"""Reading a pack from its stored files, through the same loader as a folder."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackFolder
from evals_app.packs.allowance import Allowance
from evals_app.packs.discovery import Library
from evals_app.packs.files import YAML_SUFFIXES
from evals_app.packs.loader import MANIFEST, PackSource, load_pack
from evals_app.packs.pack import Pack, Scenario
from evals_app.packs.scenarios.code_checks import has_code
from evals_app.packs.stored_copy import StoredCopy
from evals_app.preflight.embedding_models import embedding_models_of
from evals_app.preflight.references import Resolver
from evals_app.stored_packs.revisions import Contents, Tree
from evals_app.stored_packs.versions import problems_json
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Forbidden, NotFound
from harnesses_app.lib.text import Json, quoted
from harnesses_app.registry.lookup import Registry

CODE_FILE = "this file is part of the code that the pack runs, which only the server's operator can change."


@dataclass(frozen=True)
class Loaded:
    """If there are errors among the problems, parts of the pack may be missing."""

    pack: Pack
    problems: list[Json]
    # The pack's files that its scenarios name.
    attached: set[str]

    @property
    def errors(self) -> list[Json]:
        return [problem for problem in self.problems if problem["is_error"]]


def allowance_of(stored: StoredPack) -> Allowance:
    written = PackFolder.objects.filter(pack=stored).values_list("allowance", flat=True).first()
    return Allowance.model_validate(written or {})


def models_of(scenario: Scenario) -> Iterator[str]:
    """The models that are trusted in a pack from the server's folders."""
    if scenario.rubric and scenario.rubric.model:
        yield scenario.rubric.model
    yield from embedding_models_of(scenario)


def load_tree(
    stored: StoredPack,
    tree: Tree,
    contents: Contents,
    allowance: Allowance,
    only: Collection[str] | None = None,
) -> Loaded:
    """No file of the server is read. With `only`, the scenario files that it does not list are left out."""
    if only is None:
        only = [path for path in tree.files if is_listed_by_loader(path)]
        contents.fetch(tree.files.values())
    # The loader asks the disk whether braces in a fixture's path are part of a file's name.
    written = [
        path for path in tree.files if path == MANIFEST or ("{" in path and not is_listed_by_loader(path))
    ]
    outside = allowance.outside | tree.outside
    by_etag = contents.by_etag([*tree.files.values(), *outside.files.values()])
    with TemporaryDirectory(prefix="tackroom-pack-") as scratch:
        top = Path(scratch).resolve()
        copy = StoredCopy(top / tree.folder_name, tree.files, outside, allowance.code, by_etag.__getitem__)
        copy.write([*written, *only])
        source = load_pack(top / tree.folder_name, top, copy)
        registry = Registry(stored.org_id)
        Resolver(Library(), registry).check_pack(source)
        _check_agent(source, stored)
        _check_code_files(source, tree, allowance)
        _check_models(source, registry, allowance)
    return Loaded(source.pack, problems_json(source.problems.all, source.folder, limit=None), copy.attached)


def is_listed_by_loader(path: str) -> bool:
    """Whether the loader finds the file by itself, without a scenario naming it."""
    return path.startswith("scenarios/") or ("/" not in path and path.endswith(YAML_SUFFIXES))


def _check_agent(source: PackSource, stored: StoredPack) -> None:
    is_read = all(problem.file != source.manifest.path for problem in source.problems.errors)
    if is_read and source.pack.agent_id != stored.agent_id:
        message = (
            f"this is the pack of {quoted(stored.agent_id)}, and its runs and trends belong to that agent."
        )
        advice = f'Write "agent_provider_id: {stored.agent_id}", or create a pack for the other agent.'
        source.manifest.error(("agent_provider_id",), f"{message} {advice}")


def _check_code_files(source: PackSource, tree: Tree, allowance: Allowance) -> None:
    """The operator's code is what runs, so the files must not show anything else."""
    if any(map(has_code, source.pack.scenarios)):
        for path, etag in allowance.code.files.items():
            if tree.files.get(path) != etag:
                source.problems.error(source.folder / path, None, f"{CODE_FILE} Keep the server's own.")


def _check_models(source: PackSource, registry: Registry, allowance: Allowance) -> None:
    editor = Actor(registry.org_id, "", "editor")
    for scenario in source.pack.scenarios:
        for name in sorted(set(models_of(scenario)) - set(allowance.models)):
            try:
                registry.label_for(editor, name, "model")
            except Forbidden as error:
                is_judge = scenario.rubric and scenario.rubric.model == name
                where = ("optional_eval", "model") if is_judge else ("assertions",)
                source.documents[scenario.id].error(where, str(error))
            except NotFound:
                # The resolver reports a wrong name. A bare one is checked when a run gives it a provider.
                continue
