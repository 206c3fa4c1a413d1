"""The one working copy of a state that serves every trial."""

import json
import random
from collections import defaultdict

import pytest

from evals_app.grading.state_changes import WorkingCopy, with_changes


def record(number):
    return {
        "n": number,
        "flag": 1,
        "note": f"{number}" * 150,
        "tags": ["a", "b", "a"],
        "home": {"city": "Oslo"},
    }


# Large enough that its tables are compared item by item.
TEXT = json.dumps(
    {"orders": {f"A{n}": record(n) for n in range(60)}, "log": [record(n) for n in range(60)], "count": 0}
)


def changes_of(edit):
    copy = WorkingCopy(TEXT)
    edit(copy.lend([]))
    return copy.take_back()


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def edit_at_random(state, chance):
    tables = [each for each in (state, *state.values()) if isinstance(each, dict | list)]
    target = chance.choice(tables if chance.random() < 0.4 else list(containers(state)))
    value = chance.choice([True, 1.0, None, "x", [], {"new": [1]}])
    keys = list(target) if isinstance(target, dict) else range(len(target))
    action = chance.choice(["add", "set", "remove", "reverse"]) if keys else "add"
    if action == "set":
        target[chance.choice(keys)] = value
    elif action == "remove":
        del target[chance.choice(keys)]
    elif isinstance(target, dict):
        target[f"k{chance.randrange(3)}"] = value
    elif action == "reverse":
        target.reverse()
    else:
        target.insert(chance.choice([0, len(target)]), value)


@pytest.mark.lengthy
def test_trials_that_take_turns_each_see_what_a_copy_of_their_own_would_hold():
    copy, initial = WorkingCopy(TEXT), json.loads(TEXT)
    for first in range(0, 45, 3):
        trials = [{"own": json.loads(TEXT), "changes": []} for _ in range(3)]
        for call in range(4):
            for number, trial in enumerate(trials):
                state = copy.lend(json.loads(json.dumps(trial["changes"])))
                assert json.dumps(state, sort_keys=True) == json.dumps(trial["own"], sort_keys=True)
                edit_at_random(state, random.Random(f"{first + number} {call}"))
                trial["own"] = json.loads(json.dumps(state))
                trial["changes"] = copy.take_back()
                rebuilt = with_changes(initial, trial["changes"])
                assert json.dumps(rebuilt, sort_keys=True) == json.dumps(trial["own"], sort_keys=True)
    assert json.dumps(copy.lend([])) == json.dumps(initial) == TEXT


def test_only_what_changed_is_recorded():
    assert changes_of(lambda state: state["log"].pop(0)) == [{"op": "remove", "path": ["log", 0]}]
    assert changes_of(lambda state: state["orders"]["A7"].update(flag=True)) == [
        {"op": "replace", "path": ["orders", "A7", "flag"], "value": True}
    ]
    assert changes_of(lambda state: state.update(orders=defaultdict(dict, state["orders"]))) == []


def test_an_object_that_a_call_shares_between_two_places_is_not_shared_afterwards():
    copy = WorkingCopy(TEXT)
    orders = copy.lend([])["orders"]
    orders["A1"]["home"] = orders["A2"]["home"]
    del orders
    assert copy.take_back() == []
    copy.lend([])["orders"]["A2"]["home"]["city"] = "Bergen"
    assert [change["path"][1] for change in copy.take_back()] == ["A2"]


def test_a_value_that_is_not_json_is_refused():
    with pytest.raises(TypeError):
        changes_of(lambda state: state["orders"]["A1"].update(tags={"a"}))
