"""What packs, their pinned baselines and their schedules use."""

from collections.abc import Iterator
from urllib.parse import quote

from cronsim import CronSim

from evals_app.models import PackRun, PackVersion, Schedule
from evals_app.packs.pack import Pack
from evals_app.preflight.embedding_models import embedding_models_of
from evals_app.stored_packs.versions import all_packs
from evals_app.trials.snapshot import Snapshot
from harnesses_app.definitions.capabilities import mcp_ids
from harnesses_app.definitions.links import Item, Key, Kind, Link, Names, overriding
from harnesses_app.runtime.mcp_servers import MCP_PREFIX


def find_links(names: Names) -> Iterator[Link]:
    packs = list(all_packs(names.org_id))
    for pack in packs:
        user = _pack(pack.agent_id)
        yield from names.agent(user, pack.agent_id, overriding(harness=pack.harness_name))
        yield from names.harness(user, pack.harness_name)
    if names.wants_models or names.wants_capabilities:
        versions = PackVersion.objects.filter(pk__in=[pack.current_id for pack in packs])
        for version in versions.iterator(chunk_size=10):
            yield from _scenario_links(names, Pack.model_validate(version.content))
        for pinned in PackRun.objects.filter(pk__in=[pack.baseline_id for pack in packs]).select_related(
            "pack"
        ):
            yield from _baseline_links(names, pinned)
    for schedule in Schedule.objects.filter(org=names.org_id):
        yield from _schedule_links(names, schedule)


def _pack(agent_id: str) -> Item:
    return Item(Key(Kind.PACK, agent_id), agent_id, f"/packs/{quote(agent_id)}")


def _scenario_links(names: Names, pack: Pack) -> Iterator[Link]:
    user = _pack(pack.agent_id)
    models: set[tuple[str | None, str]] = set()
    for scenario in pack.scenarios:
        models.add((scenario.rubric.model if scenario.rubric else None, "judge"))
        models.add((scenario.user.model if scenario.user else None, "simulated user"))
        models.update((name, "embedding model") for name in embedding_models_of(scenario))
    for written, role in sorted(models, key=str):
        yield from names.model(user, written, role)
    servers = {name for scenario in pack.scenarios for name in scenario.mcp_providers}
    yield from names.capabilities(user, [{"ref": MCP_PREFIX + name} for name in servers])


def _baseline_links(names: Names, pinned: PackRun) -> Iterator[Link]:
    """A comparison may run it again. It holds its own copy of the layers, but not of providers and MCP servers."""
    snapshot, agent_id = Snapshot.model_validate(pinned.snapshot), pinned.pack.agent_id
    user = Item(Key(Kind.BASELINE, agent_id), f"of {agent_id}", f"/runs/{pinned.run_id}")
    models = [(snapshot.model, "model"), *((judge, "judge") for judge in snapshot.judges.values())]
    models += [(model, "simulated user") for model in snapshot.user_models.values()]
    models += [(model, "embedding model") for model in snapshot.embedding_models.values()]
    for model, role in models:
        yield Link(user, Key(Kind.PROVIDER, model.provider), role)
    yield from names.capabilities(user, [{"ref": MCP_PREFIX + name} for name in mcp_ids(snapshot.layers)])


def _schedule_links(names: Names, schedule: Schedule) -> Iterator[Link]:
    request = schedule.request
    harness, model, judge = (request.get(name) for name in ("harness", "model", "judge_model"))
    address = f"{_pack(request['packs'][0]).address}?tab=schedules"
    times = CronSim(schedule.cron, schedule.created_at).explain()
    name = f"{', '.join(request['packs'])}, {times[0].lower()}{times[1:]}"
    user = Item(Key(Kind.SCHEDULE, schedule.pk), name, address, "" if schedule.is_enabled else "paused")
    overrides = overriding(harness=harness, model=model, judge=judge)
    for agent_id in request["packs"]:
        yield Link(user, Key(Kind.PACK, agent_id), "pack", overrides=overrides)
    yield from names.harness(user, harness, has_model=bool(model))
    yield from names.model(user, model)
    yield from names.model(user, judge, "judge")
