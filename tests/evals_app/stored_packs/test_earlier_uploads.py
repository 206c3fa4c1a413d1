"""Packs that were stored before the console kept files."""

import base64

import pytest
from django.conf import settings

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackBlob, PackFolder, PackRevision
from evals_app.packs.discovery import SHIPPED_EXAMPLES
from evals_app.packs.loader import load_pack
from evals_app.stored_packs.files import latest_revision
from evals_app.stored_packs.versions import make_current, stored_pack
from tests.evals_app.stored_packs.test_edits import ASK, TEXT

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def uploaded_earlier(folder):
    source = load_pack(folder)
    source.problems.check()
    stored = stored_pack(settings.DEFAULT_ORGANISATION_ID, source.pack)
    make_current(stored, source.pack, StoredPack.Source.UPLOAD, [])
    return stored


def test_an_earlier_upload_becomes_editable(api, files, desk):
    api.create("/agents", name="clerk", system_prompt="x")
    for name, content in {
        "a.txt": "A",
        "b.txt": "B",
        "p.png": PNG,
        "w/.hidden": "h",
        "w/x.bin": b"\0\1",
    }.items():
        files.write(f"harnesses/clerk/fixtures/{name}", content)
    files.write(
        "harnesses/clerk/harness.yaml",
        {"defaults": {"harness_name": "base", "timeout_s": 9}, "min_pass_rate": "80%"},
    )
    files.write("harnesses/clerk/rows.csv", "label,doc\none,a\ntwo,b\n")
    files.scenario(
        description="Read {doc}.\nThen answer: no.",
        fixtures=["../fixtures/{doc}.txt", "../fixtures/p.png"],
        workspace={"/workspace": "../fixtures/w"},
        history=[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
        tools=[{"name": "look", "cases": [{"when": {"id": 1}, "error": "No."}], "returns": {"ok": True}}],
        turns=[{"say": "More.", "assertions": [{"type": "json_match", "value": {"n": "1", "m": 2}}]}],
        optional_eval={"reference": "Yes", "min_score": 0.5, "criteria": {"right": {"preset": "correct"}}},
        inputs={"matrix_file": "../rows.csv"},
        allow_truncated=True,
    )
    uploaded_earlier(files.folder / "harnesses/clerk")
    before = desk.stored.current.content
    assert api.get("/packs/clerk/files")["revision"] == 1
    desk.save({"README.md": "Notes."})
    assert desk.stored.current.content == before


@pytest.mark.parametrize("name", ["support/harnesses/support_desk", "healthcare/harnesses/gpt_research"])
def test_files_can_be_written_for_the_shipped_examples(desk, name):
    assert latest_revision(uploaded_earlier(SHIPPED_EXAMPLES / name))


def test_an_upload_that_no_files_would_give_exactly_still_runs_and_says_what_to_do(api, files, model, desk):
    api.create("/agents", name="clerk", system_prompt="x")
    for name in ("a-x", "b-y"):
        files.write(f"harnesses/clerk/{name}.txt", name)
    files.scenario(
        fixtures=["../{m}-{n}.txt"], inputs={"matrix": [{"m": "a", "n": "x"}, {"m": "b", "n": "y"}]}
    )
    uploaded_earlier(files.folder / "harnesses/clerk")
    assert "Upload it again" in api.expect(404, "GET", "/packs/clerk/files")["error"]["message"]
    assert api.finish(api.run())["passed"] == 2


def test_the_first_sync_gives_a_folders_pack_its_files_and_leaves_an_upload_standing(api, files, desk):
    def forget_files():
        for model in (PackFolder, PackRevision, PackBlob):
            model.objects.all().delete()

    files.scenario(text=TEXT)
    api.sync()
    forget_files()
    api.sync()
    assert desk.files[ASK] == TEXT.encode()
    files.write("elsewhere/clerk/harness.yaml", "")
    files.write("elsewhere/clerk/scenarios/uploaded.yaml", TEXT)
    uploaded_earlier(files.folder / "elsewhere/clerk")
    forget_files()
    api.sync()
    assert list(desk.files) == ["harness.yaml", "scenarios/uploaded.yaml"]
