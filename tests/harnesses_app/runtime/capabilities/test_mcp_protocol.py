"""What a model gets from MCP servers that fail, page their lists, or use the whole protocol."""

import base64
import json
import re
import sys
from contextlib import ExitStack

import pytest
from jsonschema import Draft202012Validator

from tests.support import scripted_mcp
from tests.support.model_server import calls
from tests.support.scripted_mcp import FIRST_PAGE, http_server

UNAVAILABLE = [("error", "mcp_unavailable")]
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
SVG = b"<svg><text>Sales</text></svg>"
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


class Servers:
    """Puts scripted servers in the catalog, and runs one trial that has all of them."""

    def __init__(self, project, model, stack):
        self.project, self.model, self.stack, self.ids = project, model, stack, []

    def add(self, server_id="s", *, over="http", tools=None, pages=None, replies=None):
        replies = replies or {}
        pages = pages or {FIRST_PAGE: page(*(tools or replies or ["look"]))}
        script = {"label": server_id, "pages": pages, "calls": replies}
        server = None
        if over == "http":
            server = self.stack.enter_context(http_server(script))
            entry = {"streamable_http": {"url": server.url}}
        else:
            path = self.project.write(f"{server_id}.json", json.dumps(script).encode())
            entry = {"stdio": {"command": sys.executable, "args": [scripted_mcp.__file__, str(path)]}}
        self.project.write(f"mcp_providers/{server_id}.yaml", {"id": server_id} | entry)
        self.ids.append(server_id)
        return server

    def run(self, *tool_names):
        self.model.reset()
        self.model.script = [calls(name) for name in tool_names]
        self.project.scenario(mcp_providers=self.ids)
        return self.project.run()

    def results(self, *tool_names):
        """The text that the model gets for each of these calls, in a trial that passes."""
        ran = self.run(*tool_names)
        assert ran.code == 0, ran.out + ran.err
        messages = self.model.requests[-1].messages
        return [message["content"] for message in messages if message["role"] == "tool"]

    def offered(self):
        """The tools that the model is offered, by name."""
        self.results()
        return {tool["function"]["name"]: tool["function"] for tool in self.model.requests[0].body["tools"]}


@pytest.fixture
def servers(project, model):
    with ExitStack() as stack:
        yield Servers(project, model, stack)


both_transports = pytest.mark.parametrize("over", ["stdio", "http"])


def listed(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}} | fields


def page(*tools, cursor=None):
    entries = [listed(tool) if isinstance(tool, str) else tool for tool in tools]
    return {"tools": entries} | ({} if cursor is None else {"nextCursor": cursor})


def result(*content, **fields):
    return {"result": {"content": list(content)} | fields}


def error(code, message="It broke"):
    return {"error": {"code": code, "message": message}}


def http_error(status, code):
    return status, "application/json", json.dumps({"jsonrpc": "2.0", "id": None} | error(code))


def text(words):
    return {"type": "text", "text": words}


def media(kind, media_type, content):
    return {"type": kind, "mimeType": media_type, "data": base64.b64encode(content).decode()}


def blob(media_type, content):
    encoded = base64.b64encode(content).decode()
    return {"type": "resource", "resource": {"uri": "file:///a", "mimeType": media_type, "blob": encoded}}


# Failures


@pytest.mark.parametrize("expired", [(404,), http_error(404, -32001)])
def test_an_expired_session_is_replaced_and_the_call_is_sent_again(servers, expired):
    server = servers.add()
    server.refusals["tools/call"] = [expired]
    ran = servers.run("mcp_s__look")
    assert (ran.code, servers.model.requests[-1].last) == (0, "s ran look")
    sessions = [session for method, session in server.received if method in ("initialize", "tools/call")]
    assert sessions == [None, "session-1", None, "session-2"]
    assert "ended its session, so a new one was started" in ran.out


def test_a_session_that_expires_before_the_tools_are_listed_is_replaced(servers):
    servers.add().refusals["tools/list"] = [(404,)]
    assert servers.results("mcp_s__look") == ["s ran look"]


def test_a_new_session_that_expires_too_ends_the_trial(servers):
    server = servers.add()
    server.refusals["tools/call"] = [(404,)] * 5
    ran = servers.run("mcp_s__look")
    assert (ran.code, ran.endings, server.sessions) == (3, UNAVAILABLE, 2)
    assert "ended its session before a call of look" in ran.result["error"]


@pytest.mark.parametrize("is_back", [True, False])
def test_a_server_that_does_not_come_back_with_the_tool_ends_the_trial(servers, model, is_back):
    server = servers.add()

    def restart(request):
        server.script["pages"] = {FIRST_PAGE: page("other")}
        server.refusals = {"tools/call": [(404,)], "initialize": [] if is_back else [(503,)]}
        return calls("mcp_s__look")

    model.script = [restart]
    servers.project.scenario(mcp_providers=["s"])
    ran = servers.project.run()
    assert ran.endings == UNAVAILABLE
    assert ("has no tool look" if is_back else "HTTP 503") in ran.result["error"]


@both_transports
def test_an_error_from_a_working_server_goes_to_the_model(servers, over):
    replies = {f"code{code}": error(code) for code in (-32603, -32602, -32000, -32002, 7)}
    servers.add(over=over, replies=replies)
    assert servers.results(*(f"mcp_s__{name}" for name in replies)) == ["Error: It broke"] * 5


def test_invalid_arguments_go_to_the_model_also_with_status_400(servers):
    servers.add().refusals["tools/call"] = [http_error(400, -32602)]
    assert servers.results("mcp_s__look", "mcp_s__look") == ["Error: It broke", "s ran look"]


def test_a_result_that_breaks_its_output_schema_is_the_tools_error(servers):
    tool = listed("look", outputSchema={"type": "object", "required": ["total"]})
    servers.add(tools=[tool], replies={"look": result(structuredContent={})})
    (heard,) = servers.results("mcp_s__look")
    assert heard.startswith("Error:") and "'total' is a required property" in heard


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        ((401,), "HTTP 401"),
        ((502, "text/html", "<h1>Bad Gateway</h1>"), "HTTP 502"),
        (http_error(500, -32603), "HTTP 500"),
        (http_error(400, -32600), "HTTP 400"),
        ((202,), "HTTP 202"),
        ((200, "text/html", "<h1>Log in</h1>"), "not an MCP answer"),
        ((200, "application/json", "{"), "Failed to parse"),
        ((200, "text/event-stream", ""), "ended without a response"),
    ],
)
def test_an_answer_that_is_not_the_tools_ends_the_trial_and_is_not_repeated(servers, refusal, said):
    server = servers.add()
    server.refusals["tools/call"] = [refusal]
    ran = servers.run("mcp_s__look")
    assert ran.endings == UNAVAILABLE and said in ran.result["error"]
    assert server.received.count(("tools/call", "session-1")) == server.sessions == 1


def test_a_reply_that_is_no_result_does_not_pass_for_an_empty_one(servers):
    servers.add(replies={"look": {"result": {"rows": 3}}})
    assert servers.run("mcp_s__look").endings == UNAVAILABLE


# Schemas


def variant(kind, **properties):
    return {"properties": {"kind": {"const": kind}} | properties, "required": ["kind", *properties]}


SHAPES = [variant("circle", radius=NUMBER), variant("label", words=TEXT)]
FITTING_SHAPES = [{"kind": "circle", "radius": 1}, {"kind": "label", "words": "a"}]
UNFITTING_SHAPES = [{}, {"kind": "square"}, {"kind": "circle", "radius": "wide"}]
NODE = {"properties": {"name": TEXT, "child": {"$ref": "#/$defs/a~1node"}}, "required": ["name"]}
# Each schema, with arguments that its plain form must allow, and arguments that it must not.
SCHEMAS = {
    "any_of": ({"type": "object", "anyOf": SHAPES}, FITTING_SHAPES, UNFITTING_SHAPES),
    "no_type": ({"oneOf": [*SHAPES, {"type": "null"}]}, FITTING_SHAPES, UNFITTING_SHAPES),
    "nested": (
        {"allOf": [{"$ref": "#/definitions/shape"}], "definitions": {"shape": {"oneOf": SHAPES}}},
        FITTING_SHAPES,
        UNFITTING_SHAPES,
    ),
    "either": (
        {"properties": {"a": TEXT, "b": TEXT}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
        [{"a": "x"}, {"b": "x"}],
        [{"a": 1}],
    ),
    "narrowed_once": (
        {"properties": {"a": TEXT}, "oneOf": [{"properties": {"a": {"const": "x"}}}, {"required": ["b"]}]},
        [{"a": "y", "b": 1}],
        [{"a": 1}],
    ),
    "all_of": (
        {
            "allOf": [
                {"properties": {"a": {"maximum": 5}}, "required": ["a"]},
                {"properties": {"a": {"maximum": 9}, "b": TEXT}, "required": ["b"]},
            ]
        },
        [{"a": 5, "b": "x"}],
        [{"a": 6, "b": "x"}, {"a": 1}, {"b": "x"}],
    ),
    "recursive": (
        {"$ref": "#/$defs/a~1node", "$defs": {"a/node": NODE}},
        [{"name": "a", "child": {"name": "b"}}],
        [{}, {"name": "a", "child": {}}],
    ),
    "into_alternative": (
        {"anyOf": [{"properties": {"a": TEXT}}, {"properties": {"b": {"$ref": "#/anyOf/0/properties/a"}}}]},
        [{"b": "x"}],
        [{"b": 1}],
    ),
    "circular": (
        {"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}, {"required": ["a"]}]}}},
        [{"a": 1}],
        [{}],
    ),
    "malformed": ({"anyOf": [3, {"required": 1}, {"$ref": "#/none"}], "allOf": "x"}, [{}], [[]]),
    "negated": ({"properties": {"a": TEXT}, "not": {"required": ["b"]}}, [{"a": "x"}], [{"a": 1}]),
    "no_arguments": ({"type": "object"}, [{}], [[]]),
}


@both_transports
def test_every_schema_reaches_the_model_as_one_plain_object(servers, over):
    servers.add(over=over, tools=[listed(name, inputSchema=entry[0]) for name, entry in SCHEMAS.items()])
    offered = servers.offered()
    for name, (_, fitting, unfitting) in SCHEMAS.items():
        schema = offered[f"mcp_s__{name}"]["parameters"]
        assert schema["type"] == "object" and "properties" in schema, name
        assert not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "not"}, name
        Draft202012Validator.check_schema(schema)
        assert list(filter(Draft202012Validator(schema).is_valid, fitting + unfitting)) == fitting, name
    assert offered["mcp_s__nested"]["description"].endswith(
        '(kind="circle", radius) or (kind="label", words).'
    )


def test_a_plain_schema_is_sent_as_it_is_and_a_union_is_flattened_for_anthropic(servers, project, model):
    plain = {"type": "object", "properties": {"a": {"anyOf": [TEXT, NUMBER]}}, "additionalProperties": False}
    union = {"type": "object", "anyOf": SHAPES}
    servers.add(tools=[listed("plain", inputSchema=plain), listed("union", inputSchema=union)])
    project.agent(type="anthropic")
    assert servers.run().code == 0
    first, second = (tool["input_schema"] for tool in model.requests[0].body["tools"])
    assert first == plain and second.keys() == {"type", "properties", "required"}


@pytest.mark.lengthy
def test_references_that_branch_at_every_level_give_a_schema_of_bounded_size(servers):
    def level(number):
        below = {"$ref": f"#/$defs/{number + 1}"}
        limited = [below | {"properties": {"a": {"anyOf": [{"maximum": n}]}}} for n in (number, -number)]
        return {"anyOf": limited}

    levels = {str(number): level(number) for number in range(1, 400)}
    servers.add(tools=[listed("deep", inputSchema={"type": "object", "$ref": "#/$defs/1", "$defs": levels})])
    properties = servers.offered()["mcp_s__deep"]["parameters"]["properties"]
    assert list(properties) == ["a"] and len(json.dumps(properties)) < 101_000


# Results

LINK = {"type": "resource_link", "uri": "file:///q3.pdf", "name": "q3", "description": "Third quarter"}
RESULTS = {
    "link": (result(LINK), "[Link to the resource file:///q3.pdf: q3, Third quarter]"),
    "empty": (result(), "The tool returned nothing."),
    "blank": (result(text("")), "The tool returned nothing."),
    "empty_error": (result(isError=True), "Error: The tool failed, and gave no reason."),
    "both": (result(text("One row."), structuredContent={"id": 7}), 'One row.\n{"id": 7}'),
    "repeated": (result(text('{ "id":7 }'), structuredContent={"id": 7}), '{ "id":7 }'),
    "wrapped": (result(text("a"), text("2"), structuredContent={"result": ["a", 2]}), "a\n2"),
    "empty_list": (result(structuredContent={"result": []}), '{"result": []}'),
    "no_content": ({"result": {"structuredContent": {"id": 7}}}, '{"id": 7}'),
    "svg": (
        result(media("image", "image/svg+xml", SVG)),
        f"[The image (image/svg+xml), as text:]\n{SVG.decode()}",
    ),
    "tiff": (result(media("image", "image/tiff", b"II*\0")), "[Not shown: image (image/tiff), 4 bytes.]"),
    "broken": (
        result({"type": "image", "mimeType": "image/png", "data": "?"}),
        "[Not shown: image (image/png), which is not valid base64.]",
    ),
    "audio": (
        result(text("Hear."), media("audio", "audio/wav", b"RIFF\0")),
        "Hear.\n[Not shown: audio (audio/wav), 5 bytes.]",
    ),
    "pdf": (
        result(blob("application/pdf", b"%PDF\xff")),
        "[Not shown: resource file:///a (application/pdf), 5 bytes.]",
    ),
    "csv": (result(blob("text/csv", b"a,b")), "[The resource file:///a (text/csv), as text:]\na,b"),
    "text_resource": (result({"type": "resource", "resource": {"uri": "file:///a", "text": "Hi"}}), "Hi"),
}


def images_sent(model):
    return re.findall(r"data:([\w/+]+);base64", json.dumps(model.requests[-1].messages))


@both_transports
@pytest.mark.lengthy
def test_every_kind_of_result_reaches_the_model_as_text(servers, model, over):
    servers.add(over=over, replies={name: reply for name, (reply, _) in RESULTS.items()})
    heard = servers.results(*(f"mcp_s__{name}" for name in RESULTS))
    assert heard == [expected for _, expected in RESULTS.values()] and images_sent(model) == []


@pytest.mark.lengthy
def test_an_image_is_sent_with_its_real_type_and_within_the_limits(servers, model):
    too_large = media("image", "image/png", PNG + bytes(4 * 2**20))
    replies = {
        "few": result(media("image", "image/jpeg", PNG), blob("image/png", PNG)),
        "many": result(too_large, *[media("image", "image/png", PNG)] * 21),
    }
    servers.add(over="stdio", replies=replies)
    few, many = servers.results("mcp_s__few", "mcp_s__many")
    assert images_sent(model) == ["image/png"] * 22 and few == "The tool returned 2 images."
    assert re.findall(r"Not shown: .* ([\d,]+) bytes", many) == ["4,194,332", "28"]


@both_transports
def test_a_large_result_loses_its_middle(servers, over):
    servers.add(over=over, replies={"look": result(text("start" + "x" * 3_000_000 + "end"))})
    (heard,) = servers.results("mcp_s__look")
    assert heard.startswith("start") and heard.endswith("end") and len(heard) <= 64 * 1024


def test_an_event_over_the_limit_ends_the_trial(servers, monkeypatch):
    monkeypatch.setattr("harnesses_app.runtime.capabilities.mcp_session.MAX_EVENT_BYTES", 1000)
    servers.add(replies={"look": result(text("x" * 2000))})
    assert servers.run("mcp_s__look").endings == UNAVAILABLE


# Lists


@pytest.mark.parametrize(
    "pages",
    [
        pytest.param(
            {FIRST_PAGE: page(cursor="1"), "1": page("a", cursor="2"), "2": page("b")}, id="empty-page"
        ),
        pytest.param({FIRST_PAGE: page("a", cursor=""), "": page("b")}, id="empty-cursor"),
        pytest.param({FIRST_PAGE: page("a", "b", cursor="")}, id="empty-cursor-refused"),
        pytest.param(
            {FIRST_PAGE: page("a", cursor="1"), "1": page("b", cursor=""), "": page("a", cursor="1")},
            id="empty-cursor-starts-again",
        ),
        pytest.param({FIRST_PAGE: page("a", cursor="1"), "1": page("a", "b")}, id="overlap"),
    ],
)
def test_every_page_of_tools_is_read(servers, pages):
    servers.add(pages=pages)
    assert list(servers.offered()) == ["mcp_s__a", "mcp_s__b"]


@pytest.mark.parametrize(
    ("later_pages", "said"),
    [
        ({"1": page(cursor="2"), "2": page(cursor="1")}, "repeats a cursor"),
        ({str(n): page(cursor=str(n + 1)) for n in range(1, 1001)}, "more than 1,000 pages"),
        ({"1": page(*map(str, range(500)))}, "more than 500 tools"),
    ],
)
@pytest.mark.lengthy
def test_a_list_that_is_endless_or_too_long_ends_the_trial_before_any_model_call(servers, later_pages, said):
    servers.add(over="stdio", pages={FIRST_PAGE: page("a", cursor="1")} | later_pages)
    ran = servers.run()
    assert (ran.endings, servers.model.requests) == (UNAVAILABLE, []) and said in ran.result["error"]


# Names


def reached(servers):
    """What each offered name runs."""
    names = list(servers.offered())
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names)
    return dict(zip(names, servers.results(*names), strict=True))


@pytest.mark.lengthy
def test_tools_that_would_share_a_name_are_all_kept_in_any_order(servers):
    names = ["a.b", "a_b", "a/b", "c.d"]
    server = servers.add(tools=names)
    first = reached(servers)
    assert sorted(first.values()) == sorted(f"s ran {name}" for name in names)
    assert (first["mcp_s__a_b"], first["mcp_s__c_d"]) == ("s ran a_b", "s ran c.d")
    server.script["pages"] = {FIRST_PAGE: page(*reversed(names))}
    assert reached(servers) == first


@pytest.mark.lengthy
def test_a_name_that_ends_in_a_digest_does_not_take_another_tools(servers):
    names = ["x" * 70, "a.b", "a_b"]
    server = servers.add(tools=names)
    shortened, renamed, _ = (name.removeprefix("mcp_s__") for name in servers.offered())
    assert shortened == "x" * 48 + "_3e9f7fcb"
    server.script["pages"] = {FIRST_PAGE: page(shortened, renamed, *names)}
    found = reached(servers)
    assert len(set(found.values())) == 5
    assert [found[f"mcp_s__{name}"] for name in (shortened, renamed)] == [
        f"s ran {shortened}",
        f"s ran {renamed}",
    ]


@pytest.mark.lengthy
def test_tools_of_two_servers_that_would_share_a_name_are_both_kept(servers):
    servers.add("a", tools=["b__c"])
    servers.add("a__b", over="stdio", tools=["c"])
    found = reached(servers)
    assert list(found.values()) == ["a ran b__c", "a__b ran c"] and found["mcp_a__b__c"] == "a__b ran c"


@pytest.mark.lengthy
def test_the_same_tool_at_several_addresses_of_one_entry_is_kept_for_each(servers, project):
    urls = [servers.add(name).url for name in ("one", "two", "three")]
    project.write("mcp_providers/all.yaml", {"id": "all", "refs": urls})
    servers.ids = ["all"]
    found = reached(servers)
    assert len(set(found.values())) == 3 and found["mcp_all__look"] == "three ran look"
