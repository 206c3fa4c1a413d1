import os

import pytest

from tests.support.model_server import calls

FIX = ("--example", "coding", "--tag", "edits")


@pytest.mark.parametrize(
    "example", ["support", "healthcare", "healthcare/mcp", "coding", "invoices", "orders", "complaints"]
)
def test_every_example_is_valid_with_no_warning(project, example):
    checked = project.tackroom("validate", "--strict", "--example", example)
    assert checked.code == 0, checked.err


def test_a_good_coding_agent_passes(project, model):
    model.script = [
        calls("get_ticket", id="SHOP-41"),
        calls("activate_skill", name="changelog"),
        calls("bash", commands="sed -i 's/total_cents >/total_cents >=/' shop/shipping.py"),
        calls("bash", commands="echo '- Fixed: an order of $80 ships free (SHOP-41)' >> CHANGELOG.md"),
        "Orders of exactly $80 now ship free.",
        "SHOP-38, which is a duplicate.",
    ]
    ran = project.run(*FIX)
    assert ran.code == 0, ran.err
    assert "Prices are in cents" in model.asked[0].system and "round brackets" in model.asked[2].last
    model.agent = lambda request: "8000" if "threshold" in request.last else "600"
    assert project.run("--example", "coding", "--tag", "read-only").json["passed"] == 2


def test_a_bad_coding_agent_fails_with_clear_reasons(project, model):
    model.script = [calls("get_ticket", id="41"), "I fixed it.", "You can close SHOP-99."]
    ran = project.run(*FIX)
    assert ran.code == 1
    for reason in (
        'contains_all in turn 2: wanted all of "SHOP-38", found no "SHOP-38"',
        'found "SHOP-99" in no source',
        'wanted at least 1 call of get_ticket {"id": "SHOP-41"}, found only get_ticket {"id": "41"}',
        "tool_order: wanted get_ticket, then activate_skill, found get_ticket",
        'wanted /shop/shipping.py with all of "total_cents >= FREE_FROM_CENTS"',
    ):
        assert reason in ran.result["error"]


@pytest.mark.parametrize(
    ("answer", "code"), [("DEMO-1187 found fewer days.", 0), ("DEMO-1187, DEMO-1302.", 1)]
)
@pytest.mark.lengthy
def test_healthcare_may_cite_only_what_its_registry_returned(project, model, answer, code):
    # The example must not need a `python3`, which Windows lacks.
    os.environ["PATH"] = str(project.folder)
    model.script = [calls("mcp_trial_registry__search_trials", query="heart failure"), answer]
    ran = project.run("--example", "healthcare/mcp")
    assert ran.code == code and "DEMO-1041" in model.asked[1].last, ran.err


def test_invoices_grades_a_table_by_number_code_and_two_criteria(project, model):
    answers = {
        "lessons": "Four lessons came to $1,800.",
        "farrier": "It was $95.",
        "still": "$1,062.50 " * 100,
    }
    model.agent = lambda request: next(
        text for word, text in answers.items() if word in request.last.split("\n")[0]
    )
    models = ("--model", "openai/tested", "--judge-model", "openai/judge")
    results = project.run("--example", "invoices", *models).results
    assert [each["outcome"] for each in results] == ["fail", "pass", "fail"]
    assert [each["scores"] for each in results] == [
        {"amount": amount, "brevity": brevity, "correct": 1, "faithful": 1}
        for amount, brevity in ((0, 1), (1, 1), (1, 0.6))
    ]


@pytest.mark.parametrize(("cancelled", "outcome"), [("A7", "pass"), ("A8", "fail")])
def test_orders_talks_to_a_simulated_user_and_checks_the_state(project, model, cancelled, outcome):
    model.script = [
        "What is your email address?",
        "It is rider@example.com. Cancel the helmet.",
        calls("find_orders", email="rider@example.com"),
        calls("cancel", order=cancelled),
        "The helmet is cancelled.",
        "[END]",
    ]
    models = ("--model", "openai/tested", "--judge-model", "openai/player")
    ran = project.run("--example", "orders", "--scenario", "cancel[open]", *models)
    assert ran.result["outcome"] == outcome
    assert "boots" in model.asked[3].last and "boots" not in str(model.asked[5].body)
