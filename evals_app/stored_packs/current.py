"""Making a pack's stored files what the console runs, and taking them away."""

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackFolder, PackRevision
from evals_app.packs.pack import Pack
from evals_app.packs.problems import MAX_SHOWN
from evals_app.stored_packs.revisions import Tree
from evals_app.stored_packs.versions import file_problem, make_current
from evals_app.trends.removals import mark_removed_pack
from harnesses_app.lib.text import Json


def make_files_current(stored: StoredPack, pack: Pack, source: str, problems: list[Json]) -> None:
    """An open conflict is an error, since running either side would pass without testing the other."""
    conflicts = [
        file_problem(conflict.path, f"{conflict.message} Resolve the conflict to run the pack.")
        for conflict in stored.conflicts.order_by("path")[:MAX_SHOWN]
    ]
    if source != StoredPack.Source.UPLOAD:
        lasting = PackFolder.objects.filter(pack=stored).values_list("problems", flat=True).first() or []
        problems = problems + [problem for problem in lasting if problem not in problems]
    errors_first = sorted(conflicts + problems, key=lambda problem: not problem["is_error"])
    make_current(stored, pack, source, errors_first[:MAX_SHOWN])


def close_settled_conflicts(stored: StoredPack, tree: Tree) -> None:
    """A file that is now as the folder has it is in conflict no more."""
    for conflict in stored.conflicts.all():
        if tree.files.get(conflict.path, "") == conflict.their_etag:
            conflict.delete()


def forget_files(stored: StoredPack) -> None:
    """The pack stays as history if it has runs, or anything that did not come from its folder."""
    mark_removed_pack(stored)
    stored.conflicts.all().delete()
    PackFolder.objects.filter(pack=stored).delete()
    stored.current, stored.problems, stored.has_edits = None, [], False
    stored.source = stored.folder = stored.folder_digest = ""
    if stored.pack_runs.exists() or stored.revisions.exclude(source=PackRevision.Source.FILES).exists():
        stored.save()
    else:
        stored.delete()
