import io
import shutil
import stat
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evals_app.packs.storage.archives import unpack_pack
from harnesses_app.lib.errors import UserError
from tests.support.api import zipped
from tests.support.waiting import wait_for

SCENARIO = "description: Go.\nfixtures: [../fixtures/é.txt]\nassertions: [{type: min_chars, value: 1}]\n"
PACK = {"clerk/harness.yaml": "", "clerk/scenarios/ask.yaml": SCENARIO, "clerk/fixtures/é.txt": "Facts."}


@pytest.fixture
def upload(api):
    api.create("/agents", name="clerk", system_prompt="Help.", harness_name="base")
    return lambda content, query="": api.call(
        "POST", f"/packs{query}", content, **{"Content-Type": "application/zip"}
    )


def test_packs_follow_the_servers_files_without_a_restart(serve, processes):
    processes.scenario()
    server = serve()
    first = server.get("/packs/clerk")
    assert (first["cases"], first["source"], first["can_run"]) == (["ask"], "files", True)
    broken = processes.scenario("more", "description: Go.\nassertions: [{type: min_char, value: 1}]")
    (problem,) = wait_for(lambda: server.get("/packs")["data"][0]["problems"])
    assert (problem["file"], problem["line"]) == ("scenarios/more.yaml", 2) and "min_chars" in problem[
        "message"
    ]
    assert "is broken" in server.expect(400, "POST", "/runs", {"pack": "clerk"})["error"]["message"]
    processes.scenario("more")
    wait_for(lambda: server.get("/packs/clerk")["cases"] == ["ask", "more"])
    broken.unlink()
    wait_for(lambda: server.get("/packs/clerk")["version"] == first["version"])
    assert server.get("/packs/clerk/versions")["total"] == 2
    shutil.rmtree(processes.folder / "harnesses/clerk")
    wait_for(lambda: server.get("/packs")["total"] == 0)


def test_a_folder_that_is_nearly_a_pack_and_a_missing_agent_are_listed(api, files):
    files.write("harnesses/misnamed/harness.yml", "")
    files.scenario().parent.parent.rename(files.folder / "harnesses/later")
    api.sync()
    assert [(pack["id"], pack["can_run"]) for pack in api.get("/packs")["data"]] == [
        ("later", False),
        ("misnamed", False),
    ]
    api.create("/agents", name="later", system_prompt="x")
    api.sync()
    assert api.get("/packs/later")["can_run"]


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name,
        lambda name: name.removeprefix("clerk/"),
        lambda name: f"repository-main/harnesses/{name}",
        lambda name: name.replace("/", "\\"),
    ],
)
def test_archives_as_people_make_them_give_one_version(upload, api, rename):
    clean = upload(zipped(PACK))[1]
    files = {rename(name): content for name, content in PACK.items()} | {"__MACOSX/clerk/harness.yaml": "\0"}
    status, again = upload(zipped(files), "?name=clerk")
    assert (status, again["version"], again["problems"]) == (201, clean["version"], [])


def test_an_upload_can_be_a_form_and_stands_until_the_files_change(api, files, model):
    files.scenario("from_files")
    api.sync()
    (archive := io.BytesIO(zipped(PACK))).name = "clerk.zip"
    assert api.client.post("/api/v1/packs", {"file": archive}).status_code == 201
    api.sync()
    assert api.finish(api.run())["passed"] == 1 and "Facts." in model.requests[0].last
    files.scenario("changed")
    api.sync()
    assert api.get("/packs/clerk")["cases"] == ["changed", "from_files"]


def link():
    (entry := zipfile.ZipInfo("clerk/fixtures/link")).external_attr = (stat.S_IFLNK | 0o777) << 16
    return {entry: "../../outside.txt"}


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ({"../outside.txt": "x"}, "leaves the archive"),
        ({"/outside.txt": "x"}, "leaves the archive"),
        ({"C:\\outside.txt": "x"}, "leaves the archive"),
        (link(), "is a link"),
        ({"clerk/big": b"0" * 65 * 2**20}, "over the limit of 64 MiB"),
        ({f"clerk/{n}": "" for n in range(20_001)}, "over the limit of 20,000"),
        ({"clerk/harness.yaml/inside": ""}, "two entries"),
        ({"other/harness.yaml": ""}, "holds 2 packs"),
        ({"clerk/harness.yaml": "agent_provider_id: nobody"}, 'harness.yaml:1: there is no agent "nobody"'),
        ({"clerk/harness.yaml": "mcp_providers: [shell]"}, "there is no MCP server"),
        (
            {"clerk/scenarios/ask.yaml": SCENARIO.replace("../fixtures/é.txt", __file__)},
            "is outside the pack",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_and_changes_nothing(upload, api, more, complaint):
    status, answer = upload(zipped(PACK | more))
    assert status == 400 and complaint in answer["error"]["message"] and api.get("/packs")["total"] == 0


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(0, len(zipped(PACK)) - 1), st.integers(0, 255)), min_size=1, max_size=6)
)
@pytest.mark.lengthy
def test_a_damaged_archive_is_refused_or_stays_in_its_folder(tmp_path_factory, damage):
    content, top = bytearray(zipped(PACK)), tmp_path_factory.mktemp("unpacked")
    for place, byte in damage:
        content[place] = byte
    try:
        assert unpack_pack(bytes(content), top / "inside").is_relative_to(top / "inside")
    except UserError:
        assert [path.name for path in top.iterdir()] in ([], ["inside"])


def test_a_pack_whose_id_has_a_slash_can_be_read(api, files):
    files.scenario()
    files.agent(id="team/clerk")
    files.write("harnesses/clerk/harness.yaml", {"agent_provider_id": "team/clerk"})
    api.sync()
    assert api.get("/packs/team%2Fclerk")["cases"] == ["ask"]
    assert api.get("/packs/team/clerk/versions")["total"] == 1


@pytest.mark.parametrize("name", ["clerk.ZIP", "clerk%20(1).zip", "clerk(12).zip"])
def test_a_zip_with_no_folder_is_named_without_what_a_download_adds(upload, name):
    flat = {path.removeprefix("clerk/"): text for path, text in PACK.items()}
    assert upload(zipped(flat), f"?name={name}")[1].get("id") == "clerk"


def test_a_fixture_is_found_when_the_zip_stores_its_accent_apart(upload):
    assert upload(zipped({path.replace("é", "e\u0301"): text for path, text in PACK.items()}))[0] == 201
