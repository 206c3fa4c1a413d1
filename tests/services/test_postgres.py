from tests.support.model_server import Says, fails


def test_nul_bytes_are_stored_with_a_visible_marker(processes, model, postgres):
    database = {"TACKROOM_DATABASE_URL": postgres.new_database()}
    processes.matrix(2)
    tool_turn = Says(None, [("c", "to\0ol", {"ke\0y": "a\0b"})])
    model.script = [tool_turn, "yes a\0b \\u0000 \ud83d", fails(400, message="bad\0thing")]
    outcome = processes.process("run", "--json", "--concurrency", 1, **database)
    assert outcome.endings == [("pass", None), ("error", "bad_request")]
    assert (
        outcome.results[0]["output_excerpt"] == "yes a␀b \\u0000 \ufffd"
        and "bad␀thing" in outcome.results[1]["error"]
    )
    assert processes.process("runs", "retry", "last", **database).code == 0
    assert processes.process("runs", "regrade", "last", **database).code == 0
