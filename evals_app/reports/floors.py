"""A pack's `min_pack_pass_rate` as JSON and in words, for the reports, REST and the run's page."""

from collections.abc import Callable

from evals_app.statistics.floor import Floor, FloorState
from harnesses_app.lib.text import Json, counted


def floor_json(floor: Floor | None, forgiven: int) -> Json | None:
    """`forgiven` counts the pack's failures that do not fail the run."""
    if floor is None:
        return None
    return {
        "min_pack_pass_rate": floor.rate,
        "state": floor.state.value,
        "trials": floor.trials,
        "needed": floor.needed,
        "passed": floor.passed,
        "failed": floor.failed,
        "forgiven": forgiven,
    }


def floor_in_words(pack: str, floor: Json) -> str:
    """How the pack with this name stands. `floor` comes from `floor_json`."""
    rate = f"min_pack_pass_rate of {100 * floor['min_pack_pass_rate']:g}%"
    counts = f"{floor['passed']:,} of {counted(floor['trials'], 'trial')} passed"
    needs = f"it needs {floor['needed']:,}"
    if floor["state"] == FloorState.NOT_APPLIED:
        return f"The {rate} was not applied to {pack}, because the run has only some of its cases."
    if floor["state"] == FloorState.MISSED:
        return f"{pack} is below its {rate}: {counts}, and {needs}."
    if not floor["trials"]:
        return f"The {rate} was not applied to {pack}, because all its trials were skipped."
    if floor["state"] == FloorState.MET:
        sentence = f"{pack} meets its {rate}: {counts}, and {needs}."
    else:
        ungraded = floor["trials"] - floor["passed"] - floor["failed"]
        sentence = f"The {rate} is not decided for {pack}: {counts}, {ungraded:,} went ungraded, and {needs}."
    if unforgiven := floor["failed"] - floor["forgiven"]:
        failures = counted(unforgiven, "failure")
        sentence += f" That does not forgive {failures} of cases that are below their own min_pass_rate."
    return sentence


def floors_in_words(report: Json, name: Callable[[str], str] = str) -> list[str]:
    """A line for each pack that has a floor."""
    return [
        floor_in_words(name(pack["agent_provider_id"]), pack["floor"])
        for pack in report["packs"]
        if pack.get("floor")
    ]
