import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from tests.support.api import Api

TEXT = "description: Go.\nassertions: [{type: min_chars, value: 1}]\n"
ASK = "/packs/clerk/files/scenarios/ask.yaml"


@pytest.fixture
def pack(api):
    api.create("/agents", name="clerk", system_prompt="Help.")
    created = api.create("/packs", agent_id="clerk")
    api.expect(201, "PUT", ASK, {"content": TEXT})
    return created


def test_a_pack_is_created_and_its_files_are_written_listed_and_deleted(api, pack):
    assert (pack["source"], pack["can_run"], pack["problems"]) == ("console", False, [])
    assert api.get("/packs/clerk")["cases"] == ["ask"]
    assert api.get(ASK)["content"] == TEXT
    listed = api.get("/packs/clerk/files")
    assert [(file["path"], file["size_bytes"]) for file in listed["data"]][1] == (
        "scenarios/ask.yaml",
        len(TEXT),
    )
    api.expect(204, "DELETE", f"{ASK}?note=Unwanted")
    api.expect(404, "DELETE", ASK)
    assert not api.get("/packs/clerk")["can_run"]
    assert api.get(f"{ASK}?revision={listed['revision']}")["content"] == TEXT
    api.expect(409, "POST", "/packs", {"agent_id": "clerk"})
    api.expect(404, "POST", "/packs", {"agent_id": "nobody"})
    api.expect(400, "POST", "/packs", "{broken")


@pytest.mark.lengthy
def test_if_match_and_if_none_match_protect_what_was_not_read(api, pack):
    api.get(ASK)
    etag, changed = api.response["ETag"], {"content": TEXT + "# More.\n"}
    api.expect(412, "PUT", ASK, changed, **{"If-None-Match": "*"})
    # A change to another file leaves this one's tag as it was.
    api.expect(201, "PUT", "/packs/clerk/files/README.md", {"content": ""}, **{"If-None-Match": "*"})
    newer = api.expect(200, "PUT", ASK, changed, **{"If-Match": f'"other", W/{etag}'})["etag"]
    assert api.response["ETag"] == f'"{newer}"' != etag
    for stale in (etag, "", "nonsense"):
        api.expect(412, "PUT", ASK, {"content": TEXT}, **{"If-Match": stale})
        api.expect(412, "DELETE", ASK, **{"If-Match": stale})
    api.expect(204, "DELETE", ASK, **{"If-Match": newer})
    api.expect(412, "PUT", ASK, changed, **{"If-Match": "*"})


@pytest.mark.parametrize(
    ("content", "encoding"), [(b"\xef\xbb\xbfa\r\n", "text"), (b"\0\1", "base64"), (b"caf\xe9", "base64")]
)
def test_what_is_read_can_be_sent_back_unchanged(api, pack, content, encoding):
    path = "/packs/clerk/files/fixtures/caf%C3%A9"
    api.expect(201, "PUT", path, {"content": base64.b64encode(content).decode(), "encoding": "base64"})
    read = api.get(path.replace("%C3%A9", "e%CC%81"))
    assert read["encoding"] == encoding
    assert api.expect(200, "PUT", path, read) == read


def test_bad_input_is_refused_and_changes_nothing(api, pack):
    error = api.expect(400, "PUT", ASK, {"content": TEXT.replace("chars", "char")})["error"]
    assert "scenarios/ask.yaml:2:" in error["message"]
    for body in (
        {},
        {"content": 1},
        {"contents": ""},
        {"content": "!", "encoding": "base64"},
        {"content": "\ud800"},
    ):
        api.expect(400, "PUT", ASK, json.dumps(body))
    for path in ("..%2Fa.txt", "%2Fa.txt", "a%0D", ".env"):
        api.expect(400, "PUT", f"/packs/clerk/files/{path}", {"content": "a"})
        api.expect(404, "GET", f"/packs/clerk/files/{path}")
    assert api.get("/packs/clerk/files")["revision"] == 2


def test_an_agents_id_may_hold_a_slash_and_a_path_may_hold_files(api, files):
    files.scenario()
    files.agent(id="team/clerk")
    files.write("harnesses/clerk/harness.yaml", {"agent_provider_id": "team/clerk"})
    api.sync()
    api.expect(201, "PUT", "/packs/team/clerk/files/a/files/versions", {"content": "a"})
    assert api.get("/packs/team%2Fclerk/files")["data"][0]["path"] == "a/files/versions"


@pytest.mark.lengthy
def test_saves_at_once_all_count_and_only_one_wins_a_tag(api, pack):
    etag = api.get(ASK)["etag"]

    def save(number):
        try:
            own = Api().call("PUT", f"/packs/clerk/files/scenarios/s{number}.yaml", {"content": TEXT})
            shared = Api().call("PUT", ASK, {"content": f"{TEXT}# {number}\n"}, **{"If-Match": etag})
            return own[0], shared[0]
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(save, range(4))) == [(201, 200), *[(201, 412)] * 3]
    assert len(api.get("/packs/clerk")["cases"]) == 5 and api.get(ASK)["revision"] == 7
