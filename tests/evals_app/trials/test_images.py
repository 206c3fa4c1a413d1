"""Images among a scenario's fixtures."""

import base64
import json
import re

import pytest
from pydantic import TypeAdapter, ValidationError

from evals_app.models import PackRun, TrialDetail
from evals_app.packs.loader import load_pack
from evals_app.packs.received import ReceivedPack
from harnesses_app.runtime.images import MAX_IMAGE_BYTES, image_type

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
IMAGES = {
    "image/png": PNG,
    "image/jpeg": b"\xff\xd8\xff\xe0 jpeg",
    "image/gif": b"GIF89a gif",
    "image/webp": b"RIFF\0\0\0\0WEBPVP8 ",
}
ENCODED = base64.b64encode(PNG).decode()
KIND = {"rubric": "Describes the image.", "min_score": 0.5}


def scenario(project, content=PNG, **fields):
    project.write("harnesses/clerk/photo.PNG", content)
    project.scenario(fixtures=["../photo.PNG"], **fields)


@pytest.mark.parametrize(
    ("name", "api", "backend"),
    [
        ("openai/tested", "chat", "inprocess"),
        ("openai/tested", "responses", "inprocess"),
        ("anthropic/tested", "chat", "inprocess"),
        pytest.param("openai/tested", "chat", "subprocess", marks=pytest.mark.system),
    ],
)
def test_the_agent_and_the_judge_get_it_once(project, model, monkeypatch, name, api, backend):
    monkeypatch.setenv("TACKROOM_OPENAI_API", api)
    scenario(project, optional_eval=KIND, turns=["Again."])
    assert project.run("--model", name, "--judge-model", name, "--harness-backend", backend).code == 0
    assert [json.dumps(each.body).count(ENCODED) for each in model.requests] == [1, 1, 1]
    assert "Attached context" not in json.dumps(model.asked[0].body)


@pytest.mark.parametrize("media_type", IMAGES)
def test_its_type_comes_from_its_bytes(project, model, media_type):
    scenario(project, IMAGES[media_type])
    project.run()
    assert f"data:{media_type};base64," in json.dumps(model.asked[0].body)


def test_it_is_stored_once_and_shown_on_the_trials_page(project, model, api):
    project.write("harnesses/clerk/copy.png", PNG)
    project.write("harnesses/clerk/photo.png", PNG)
    rows = [{"label": name, "file": name} for name in ("photo.png", "copy.png")]
    project.scenario(fixtures=["../{file}"], inputs={"matrix": rows})
    trial = project.run("--repeat", 2).results[0]["trial_id"]
    assert json.dumps(PackRun.objects.get().version.content).count(ENCODED) == 1
    assert ENCODED not in json.dumps([each.events for each in TrialDetail.objects.all()])
    (address,) = re.findall('<img src="(/trials/[^"]+)"', api.client.get(f"/trials/{trial}").content.decode())
    image = api.client.get(address)
    assert (image.content, image["Content-Type"]) == (PNG, "image/png")
    assert api.client.get(address + "0").status_code == 404


def test_a_regrade_keeps_the_judgement_until_the_image_changes(project, model):
    scenario(project, optional_eval=KIND)
    run = project.run().json["run_id"]
    assert project.tackroom("runs", "regrade", run).code == 0 and len(model.judged) == 1
    scenario(project, PNG + b"more", optional_eval=KIND)
    assert project.tackroom("runs", "regrade", run, "--harness-json").endings == [("skip", "task_changed")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"<svg/>", "is not a PNG, JPEG, WebP or GIF"),
        (PNG + bytes(MAX_IMAGE_BYTES), "over the limit of 4 MiB"),
    ],
    ids=["no image", "too large"],
)
def test_what_cannot_be_sent_is_refused_at_its_line(project, content, said):
    scenario(project, content)
    outcome = project.tackroom("validate")
    assert outcome.code == 2 and re.search(rf"ask.yaml:\d+: .*{said}", outcome.err)


def test_a_run_that_would_leave_it_out_is_refused(project, model):
    scenario(project, optional_eval=KIND)
    outcome = project.run("--judge-model", "local/some/model")
    assert outcome.code == 2 and "cannot see images" in outcome.err
    project.agent(type="http", url=model.url, model=None)
    outcome = project.run("--judge-model", "openai/tested")
    assert outcome.code == 2 and "is sent only text" in outcome.err and not model.requests


@pytest.mark.parametrize("text", ["http://example.invalid/a.png", f"data:text/html;base64,{ENCODED}"])
def test_a_received_pack_cannot_pass_off_anything_else_as_an_image(files, text):
    scenario(files)
    pack = load_pack(files.folder / "harnesses/clerk").pack.model_dump()
    TypeAdapter(ReceivedPack).validate_python(pack)
    with pytest.raises(ValidationError, match="not a PNG"):
        TypeAdapter(ReceivedPack).validate_python(pack | {"texts": dict.fromkeys(pack["texts"], text)})


def test_text_that_names_a_format_is_no_image():
    assert image_type(b"Convert WEBP files to PNG.") is None
