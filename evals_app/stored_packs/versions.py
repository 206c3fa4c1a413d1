"""A stored pack's versions, and which of them the console runs."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from django.db.models import QuerySet

from evals_app.models import PackVersion, StoredPack
from evals_app.packs.pack import Pack
from evals_app.packs.problems import MAX_SHOWN, Problem
from evals_app.trends.removals import mark_removed_cases
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.text import Json, quoted


def all_packs(org_id: str) -> QuerySet[StoredPack]:
    packs = (
        StoredPack.objects.filter(org=org_id, is_for_health=False)
        .select_related("current", "baseline")
        .defer("current__content", "baseline__snapshot", "baseline__min_pass_rates")
    )
    return packs.order_by("agent_id")


def find_pack(org_id: str, agent_id: str, field: str | None = None) -> StoredPack:
    if pack := all_packs(org_id).filter(agent_id=agent_id).first():
        return pack
    known = all_packs(org_id).values_list("agent_id", flat=True)[:500]
    raise NotFound(
        f"There is no pack for the agent {quoted(agent_id)}. {suggest(agent_id, known)}", field=field
    )


def runnable_content(stored: StoredPack) -> Pack:
    """Never an earlier version of a broken pack: that would pass without testing what the files say."""
    if errors := [problem for problem in stored.problems if problem["is_error"]]:
        where = ":".join(str(part) for part in (errors[0]["file"], errors[0]["line"]) if part)
        raise UserError(f"The pack {stored} is broken. {where}: {errors[0]['message']}", field="pack")
    if stored.is_empty:
        raise UserError(f"The pack {stored} has no scenarios yet. Add one, then run it.", field="pack")
    if stored.current is None:
        advice = "Upload it, or start the server with --harness-dir."
        raise UserError(f"The console has only the history of the pack {stored}. {advice}", field="pack")
    return Pack.model_validate(stored.current.content)


def stored_pack(org_id: str, pack: Pack, *, is_for_health: bool = False) -> StoredPack:
    return StoredPack.objects.get_or_create(
        org_id=org_id, agent_id=pack.agent_id, is_for_health=is_for_health, defaults={"name": pack.name}
    )[0]


def lock_pack(stored: StoredPack) -> None:
    """Changes to one pack take turns. Call this in a transaction: it waits, then reads the row again."""
    reread_pack(stored, StoredPack.objects.select_for_update(no_key=True))


def reread_pack(stored: StoredPack, rows: QuerySet[StoredPack] | None = None) -> None:
    try:
        stored.refresh_from_db(from_queryset=rows)
    except StoredPack.DoesNotExist:
        raise NotFound(f"The pack {stored} has just been removed.") from None


def store_version(org_id: str, pack: Pack, *, is_for_health: bool = False) -> PackVersion:
    content = {"content": pack.model_dump, "case_count": sum(len(s.variants) or 1 for s in pack.scenarios)}
    versions = PackVersion.objects.defer("content")
    stored = stored_pack(org_id, pack, is_for_health=is_for_health)
    return versions.get_or_create(pack=stored, digest=pack.digest, defaults=content)[0]


def make_current(stored: StoredPack, pack: Pack, source: str, problems: list[Json]) -> None:
    """With errors among the problems, only they are kept. A pack with no scenario has no version to run."""
    stored.source, stored.problems = source, problems
    if not stored.is_broken:
        stored.name = pack.name
        stored.current = store_version(stored.org_id, pack) if pack.scenarios else None
        stored.harness_name = pack.harness_name or ""
        mark_removed_cases(stored, {case.name for case in pack.cases()})
    stored.save()


def file_problem(path: str, message: str, *, is_error: bool = True) -> Json:
    """A problem with a whole file, in the form that `problems_json` gives."""
    return {"file": path, "line": None, "message": message, "is_error": is_error}


def problems_json(problems: Iterable[Problem], *homes: Path, limit: int | None = MAX_SHOWN) -> list[Json]:
    """Errors first, with paths from the first of `homes` that holds them."""

    def short(path: Path) -> str:
        for home in homes:
            with suppress(ValueError):
                return path.relative_to(home).as_posix()
        return path.name

    ordered = sorted(problems, key=lambda problem: not problem.is_error)[:limit]
    return [vars(problem) | {"file": short(problem.file)} for problem in ordered]
