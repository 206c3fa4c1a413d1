"""A whole conversation in a subprocess, on a worker, and through a resume, a retry and a regrade."""

import shutil
import signal

import pytest

from tests.evals_app.trials.backends import conversation
from tests.support.model_server import fails, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for


@pytest.mark.system
def test_in_a_subprocess(project, model):
    conversation.write_pack(project, model)
    assert project.run("--harness-backend", "subprocess").endings == [("pass", None)]


@pytest.mark.lengthy
def test_on_a_worker_without_the_files(api, files, model):
    conversation.write_pack(files, model)
    api.sync()
    run = api.run()
    shutil.rmtree(files.folder / "harnesses")
    assert api.finish(run)["passed"] == 1


@pytest.mark.system
def test_a_worker_reads_a_traced_agents_calls(api, files, model):
    conversation.write_traced_pack(files, model)
    api.sync()
    assert api.finish(api.run())["passed"] == 1


@pytest.mark.lengthy
def test_a_retry_of_the_judge_and_a_regrade_use_the_stored_conversation(project, model):
    conversation.write_pack(project, model)
    usual, model.judge = model.judge, fails(400)
    assert project.run().endings == [("error", "judge_bad_request")]
    model.judge, asked = usual, len(model.asked)
    retried = project.tackroom("runs", "retry", "last", "--json")
    assert retried.endings == [("pass", None)] and retried.json["user_usage"]["input_tokens"] == 200
    project.write("harnesses/clerk/checks.py", "def keeps_b2(state):\n    return state['A7'] == 'open'\n")
    assert project.tackroom("runs", "regrade", "last", "--json").endings == [("fail", None)]
    assert (len(model.asked), len(model.judged)) == (asked, 2)


def test_a_resume_starts_an_interrupted_conversation_again_from_the_stored_pack(processes, model):
    conversation.write_pack(processes, model)
    model.script = ["Which order?", hangs()]
    running = processes.start("run")
    wait_for(lambda: len(model.requests) == 2)
    running.send_signal(signal.SIGTERM)
    assert finish(running).code != 0
    shutil.rmtree(processes.folder / "harnesses")
    assert processes.process("runs", "resume", "last", "--json").endings == [("pass", None)]


def test_the_packs_page_shows_every_part_and_no_base64(api, files, model):
    conversation.write_pack(files, model)
    api.sync()
    page = api.client.get("/packs/clerk?tab=cases").content.decode()
    shown = ("How can I help?", "Your order is A7.", "State, at the start", "../lamp.png", "nothing added")
    assert [text for text in shown if text not in page] == [] and "base64" not in page
