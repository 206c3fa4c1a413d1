import pytest

from evals_app.packs.loader import load_pack


def problems_of(files, table=None, **fields):
    if table:
        files.write("harnesses/clerk/rows.csv", table)
        fields["inputs"] = {"matrix_file": "../rows.csv"}
    files.scenario(**{"description": "{question}"} | fields)
    return load_pack(files.folder / "harnesses/clerk").problems.all


def equals(value):
    return [{"type": "equals", "value": value}]


@pytest.mark.parametrize("column", ["description", "Description", " DESCRIPTION "])
def test_a_description_column_that_hides_the_question_gets_a_warning(files, column):
    (problem,) = problems_of(files, f"{column},question\nFirst test,Why?\n")
    assert (problem.file.name, problem.line, problem.is_error) == ("rows.csv", 2, False)
    assert 'the column "description"' in problem.message and "never gets {question}" in problem.message


@pytest.mark.parametrize(
    "inputs",
    [
        {"matrix": [{"description": "First test", "question": "Why?"}]},
        {"description": "First test", "matrix": [{"question": "Why?"}]},
    ],
)
def test_a_written_description_that_hides_the_question_gets_a_warning(files, inputs):
    (problem,) = problems_of(files, inputs=inputs)
    assert 'the input "description"' in problem.message and "never gets {question}" in problem.message


def test_a_description_that_was_meant_as_a_placeholder_gets_a_warning(files):
    (problem,) = problems_of(
        files, description="Shorten: {description}", inputs={"matrix": [{"description": "A bike."}]}
    )
    assert '"Shorten: {description}" is not sent' in problem.message


@pytest.mark.parametrize("column", ["expected_output", "Expected Output", "expected-output"])
def test_an_expected_output_column_gets_a_warning(files, column):
    (problem,) = problems_of(files, f"question,{column}\nWhy?,Because the sky scatters light.\n")
    assert problem.file.name == "rows.csv" and "is shown to the agent" in problem.message
    assert 'rename it to "answer"' in problem.message


@pytest.mark.parametrize(
    ("variant", "fields"),
    [
        ({"expected_output": "Paris"}, {}),
        ({"expected_output": "It is in Paris."}, {"assertions": equals("{expected_output}")}),
        ({"answer": "Paris"}, {"expected_output": "The city {answer}.", "assertions": equals("{answer}")}),
        ({"expected_output_append": "Paris"}, {"assertions": equals("{expected_output_append}")}),
    ],
)
def test_a_written_answer_that_the_agent_is_shown_gets_a_warning(files, variant, fields):
    (problem,) = problems_of(files, inputs={"matrix": [{"question": "Where?", **variant}]}, **fields)
    assert "shown" in problem.message and '"expected_output"' in problem.message


@pytest.mark.parametrize(
    "fields",
    [
        {"inputs": {"question": "Why?", "matrix": [{"description": "Ask something else."}]}},
        {"inputs": {"matrix": [{"question": "Why?", "description": "Briefly: {question}"}]}},
        {"inputs": {"matrix": [{"question": "Why?", "expected_output": "One sentence."}]}},
        {"description": "Reply with OK.", "expected_output": "OK", "assertions": equals("OK")},
        {"table": "description\nWhy?\n", "description": "Each row has its own."},
        {"table": "Label,question\nspam,Why?\n", "assertions": equals("{Label}")},
        {"description": '{"a": {"b": {n}}} {{other}}', "inputs": {"n": 1}},
    ],
    ids=str,
)
def test_deliberate_uses_get_no_warning(files, fields):
    assert problems_of(files, **fields) == []


def test_a_column_that_is_both_data_and_a_setting_gets_a_warning(files):
    (problem,) = problems_of(files, "timeout_s\n2\n", description="Set the limit to {timeout_s}.")
    assert "is also a setting" in problem.message


@pytest.mark.parametrize("key", ["label", "id"])
@pytest.mark.parametrize("is_table", [True, False])
def test_an_assertion_on_the_name_of_the_case_is_refused_for_that_reason(files, key, is_table):
    table = f"question,{key}\nWhy?,spam\n" if is_table else None
    checks = [{"type": "contains_none", "values": [f"{{{key}}}"]}]
    (problem,) = problems_of(
        files, table, inputs={"matrix": [{"question": "Why?", key: "spam"}]}, assertions=checks
    )
    assert problem.is_error and f'"{key}" names the cases' in problem.message


def test_a_column_of_classes_is_not_refused_row_by_row(files):
    problems = problems_of(files, "question,label\n" + "Why?,spam\n" * 50, assertions=equals("{label}"))
    assert len(problems) == 2 and all('"label" names the cases' in problem.message for problem in problems)


@pytest.mark.parametrize(
    "fields",
    [
        {"description": "In {{language}}."},
        {"description": "In {{ language }}."},
        {"description": "In {{ language | upper }}."},
        {"expected_output": "In {{language}}."},
        {"turns": ["Now in {{language}}."]},
        {"tools": [{"name": "find", "returns": "{{language}}"}]},
        {"assertions": [{"type": "contains_none", "values": ["{{language}}"]}]},
    ],
    ids=str,
)
def test_double_braces_around_an_input_get_a_warning_at_their_line(files, fields):
    (problem,) = problems_of(files, inputs={"language": "French", "question": "Why?"}, **fields)
    assert "Write {language}." in problem.message and not problem.is_error
    assert any("{{" in line for line in problem.file.read_text().splitlines()[problem.line - 1 :][:2])
