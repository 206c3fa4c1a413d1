"""Stand-in tools that run a function on a state, and the checks on that state."""

import asyncio
import json
import shutil

import pytest
from django.template.loader import render_to_string

from evals_app.grading.assertions import build_assertions
from evals_app.grading.useless_answers import useless_passes
from evals_app.models import TrialDetail
from evals_app.packs.loader import load_pack
from evals_app.pages.state_changes import state_changes
from tests.support.api import zipped
from tests.support.model_server import Says, calls

PACK = "harnesses/clerk"
STATE = {"orders": {"A7": {"status": "open", "total": 5}, "B2": {"status": "sent"}}}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
CANCEL = {"name": "cancel", "parameters": PARAMETERS, "entrypoint": "shop:cancel"}
SHOP = """
def cancel(state, order):
    if state["orders"][order]["status"] != "open":
        raise ValueError("It is not open.")
    state["orders"][order]["status"] = "cancelled"
    return {"refund": state["orders"][order]["total"]}
"""


def has_status(status, **settings):
    return {"type": "state_match", "value": {"orders": {"A7": {"status": status}}}} | settings


def shop(project, code=SHOP, tool=None, **fields):
    project.write(f"{PACK}/shop.py", code)
    project.write(f"{PACK}/data/shop.json", json.dumps(STATE))
    written = {
        "state": "../data/shop.json",
        "tools": [CANCEL | (tool or {})],
        "assertions": [has_status("cancelled")],
    }
    project.scenario(**{key: value for key, value in (written | fields).items() if value is not None})


def cancels(request):
    return request.last if request.messages[-1]["role"] == "tool" else calls("cancel", order="A7")


@pytest.mark.parametrize("backend", ["inprocess", pytest.param("subprocess", marks=pytest.mark.system)])
@pytest.mark.lengthy
def test_each_trial_changes_its_own_copy_and_stores_only_the_change(project, model, backend):
    rows = [{"label": f"v{n}", "status": "cancelled"} for n in range(3)]
    refunds = {"type": "json_match", "value": {"refund": 5}}
    shop(project, inputs={"matrix": rows}, assertions=[has_status("{status}"), refunds])
    model.agent = cancels
    assert project.run("--harness-backend", backend).endings == [("pass", None)] * 3
    change = {"op": "replace", "path": ["orders", "A7", "status"], "value": "cancelled"}
    for detail in TrialDetail.objects.all():
        assert detail.events[-1]["data"]["state"]["changes"] == [change] and "B2" not in str(detail.events)


def test_an_agent_that_only_says_so_fails(project, model):
    shop(project)
    model.agent = "It is cancelled."
    outcome = project.tackroom("run")
    assert outcome.code == 1 and '"open" at $.orders.A7.status' in outcome.err


def test_calls_see_earlier_calls_and_each_turn_has_its_own_state(project, model):
    turns = [{"say": "Wait.", "assertions": [has_status("cancelled", **{"not": True})]}, "Now."]
    shop(project, SHOP.replace("def ", "async def "), state=STATE, turns=turns)
    twice = Says(None, [(name, "cancel", {"order": "A7"}) for name in "ab"])
    model.script = ["Hello.", "Yes.", calls("cancel", order="A7", force=True), twice, "Done."]
    assert project.run().endings == [("pass", None)]
    invented, first, second = [
        each["content"] for each in model.requests[-1].messages if each["role"] == "tool"
    ]
    assert "force" in invented and "refund" in first and "It is not open." in second


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ("return state['nothing']", "tool_code_error", "raised KeyError: 'nothing' (shop.py:3)"),
        ("return int(order)", "tool_code_error", "(shop.py:3)"),
        ("import json; json.loads(order)", "tool_code_error", "(shop.py:3)"),
        ("assert False", "tool_code_error", "raised AssertionError (shop.py:3)"),
        ("return {1}", "tool_code_error", "returned something that is not JSON"),
        ("state['a'] = {1}", "tool_code_error", "in the state that is not JSON"),
        ("state['a'] = 'a' * 2**20", "tool_code_error", "more than 1 MiB"),
        ("import os; os._exit(3)", "tool_code_error", "exited with code 3"),
        ("while True: pass", "tool_code_timeout", "(shop.py:3)"),
    ],
)
@pytest.mark.lengthy
def test_a_fault_of_the_function_is_an_error(project, model, body, code, said):
    function = f"def cancel(state, order):\n    state['orders'][order]['status'] = 'cancelled'\n    {body}\n"
    shop(project, function, {"timeout_s": 1} if "timeout" in code else {})
    model.agent = cancels
    outcome = project.run()
    assert outcome.endings == [("error", code)] and said in outcome.out and len(model.requests) == 1


@pytest.mark.lengthy
def test_code_checks_read_the_state_and_cannot_change_it(project, model):
    code = "def check(state):\n    return state.pop('orders')['A7']['status'] == 'cancelled'\n"
    project.write(f"{PACK}/checks.py", code)
    project.write(f"{PACK}/check.sh", "grep -q cancelled && echo true || echo false")
    python = {"type": "python", "entrypoint": "checks:check"}
    command = {"type": "command", "run": ["sh", "check.sh"], "reads": ["state"]}
    shop(project, assertions=[python, python, command])
    model.agent = cancels
    assert project.run().endings == [("pass", None)]
    model.agent = "No."
    for check in (python, command):
        shop(project, assertions=[check])
        assert project.run().endings == [("fail", None)]


def test_a_check_keeps_its_default_where_there_is_no_state(project):
    project.write(f"{PACK}/checks.py", "def check(answer, state=7):\n    return state == 7\n")
    project.scenario(assertions=[{"type": "python", "entrypoint": "checks:check"}])
    assert project.run().endings == [("pass", None)]


@pytest.mark.lengthy
def test_regrade_rebuilds_the_state_unless_its_file_was_edited(project, model):
    shop(project, assertions=[has_status("refunded")])
    model.agent = cancels
    first = project.run().json["run_id"]
    both = {
        "type": "state_match",
        "value": {"orders": {"A7": {"status": "cancelled"}, "B2": {"status": "sent"}}},
    }
    shop(project, assertions=[both])
    assert project.tackroom("runs", "regrade", first).code == 0 and len(model.requests) == 2
    project.write(f"{PACK}/data/shop.json", json.dumps(STATE | {"more": 1}))
    assert project.tackroom("runs", "regrade", first).code != 0 and len(model.requests) == 2


def test_a_worker_needs_no_files(api, files, model):
    shop(files)
    model.agent = cancels
    api.sync()
    run = api.run()
    shutil.rmtree(files.folder / "harnesses")
    assert api.finish(run)["passed"] == 1


def test_only_the_operators_files_can_name_an_entry_point(api, files, model):
    shop(files)
    api.sync()
    folder = files.folder / PACK
    archive = zipped(
        {str(path.relative_to(folder.parent)): path.read_bytes() for path in folder.rglob("*.*")}
    )
    upload = api.expect(400, "POST", "/packs", archive, **{"Content-Type": "application/zip"})
    assert "an uploaded pack cannot run code" in json.dumps(upload)
    sent = {"submissions": [{"pack": load_pack(folder).pack.model_dump(exclude_defaults=True)}]}
    assert "entrypoint" in api.expect(403, "POST", "/runs", sent)["error"]["message"]
    outcome = files.tackroom("run", "--server", model.url)
    assert outcome.code == 2 and "runs publish" in outcome.err and model.requests == []


READS_STATE = {"type": "command", "run": ["true"], "reads": ["state"]}


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"state": None}, 'the scenario has no "state"'),
        ({"state": None, "assertions": [READS_STATE]}, 'reads "state", but the scenario has none'),
        ({"state": [1]}, "Write a mapping"),
        ({"state": "../data/shop.jsn"}, "not a .json or .yaml file"),
        ({"state": "../data/shops.json"}, 'Did you mean "../data/shop.json"'),
        ({"state": "../data/broken.json"}, "broken.json:2: invalid JSON"),
        ({"state": "../data/list.yaml"}, "list.yaml:1: a state must be a mapping"),
        ({"tools": None}, "no tool can read or change the state"),
        ({"assertions": [{"type": "state_match", "value": [1]}]}, "must be a mapping"),
        ({"assertions": [{"type": "state_match", "value": {}}]}, "any state holds it"),
        ({"tool": {"returns": 1}}, "gives all the results"),
        ({"tool": {"entrypoint": None, "returns": 1, "timeout_s": 1}}, "is only for a tool with"),
        ({"tool": {"entrypoint": "shop:cancle"}}, 'Did you mean "cancel"?'),
        ({"code": "def cancel(order): ..."}, "cancel (harnesses/clerk/shop.py:1) is given the state first"),
        ({"code": "def cancel(state, id=1): ..."}, 'has the parameter "order", but cancel'),
        ({"code": "def cancel(state, order, why): ..."}, 'needs "why", which a call may lack'),
    ],
)
def test_validate_finds_mistakes(files, changed, complaint):
    files.write(f"{PACK}/data/broken.json", '{"a":\n}')
    files.write(f"{PACK}/data/list.yaml", "- 1")
    shop(files, **changed)
    outcome = files.tackroom("validate", "--strict")
    assert outcome.code == 2 and complaint in outcome.err


def test_an_input_can_be_the_whole_value(project, model):
    project.write(f"{PACK}/data/shop.yaml", STATE)
    wanted = {"orders": {"A7": {"status": "cancelled", "total": 5}}}
    check = {"type": "state_match", "value": "{wanted}"}
    shop(project, state="../data/shop.yaml", inputs={"wanted": wanted}, assertions=[check])
    model.agent = cancels
    assert project.tackroom("validate", "--strict").code == 0
    assert project.run().endings == [("pass", None)]


@pytest.mark.parametrize(("status", "is_weak"), [("open", True), ("cancelled", False)])
def test_a_match_that_holds_from_the_start_passes_a_useless_answer(status, is_weak):
    tried = useless_passes(
        build_assertions([has_status(status)]), "Task", ["Task"], {}, state=json.dumps(STATE)
    )
    assert bool(asyncio.run(tried)) == is_weak


def test_the_page_shows_old_and_new_values_as_text():
    change = {"op": "replace", "path": ["orders", "A7", "status"], "value": "<b>"}
    events = [{"type": "turn.completed", "data": {"state": {"key": "k", "changes": [change]}}}]
    shown = state_changes(events, {"k": json.dumps(STATE)})
    assert shown.rows == [("$.orders.A7.status", "Changed", '"open"', '"<b>"')]
    assert "&lt;b&gt;" in render_to_string("parts/state_changes.html", {"state_changes": shown})
    events[0]["data"]["state"] = "anything"
    assert state_changes(events, {}) is None
