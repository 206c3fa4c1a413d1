from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnesses_app.models import Event, Session
from harnesses_app.pages.diffs import side_by_side
from harnesses_app.pages.markdown import render_markdown
from harnesses_app.sessions.event_log import NewEvent, append
from tests.support.model_server import calls


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


PIECES = [
    "<script>",
    "<img src=x onerror=y>",
    "![",
    "[",
    "](",
    ")",
    "javascript:x",
    "http://h/",
    "/runs",
    '"',
    "\n",
    "`",
    "<",
    ">",
]
PIECES += ["|a|\n|:-:|\n|b|", "```x\n", "# ", "data:text/html,x", "&#106;avascript:", "]: ", " "]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_markdown_can_run_nothing_and_load_nothing(text):
    for tag, attributes in Parsed(render_markdown(text)).tags:
        assert tag not in ("script", "img", "h1") and attributes.keys() <= {
            "href",
            "rel",
            "title",
            "class",
            "start",
        }
        assert attributes.get("href", "").startswith(("http://", "mailto:")) or not attributes.get("href")


@given(*[st.text("ab <&\n", max_size=30)] * 2)
def test_each_side_of_a_diff_is_its_whole_text(before, after):
    assert [Parsed(side).text for side in side_by_side(before, after)] == [before, after]


def typed(response):
    """What a browser would send from the editor, untouched."""
    return {name: text.replace("\n", "\r\n") for name, text in response.context["values"].items()} | {
        "action": "save"
    }


def test_saving_an_untouched_form_changes_nothing_and_an_edit_only_its_field(api):
    config = {"budget_percent": 0.5, "summarization": {"preserve": ["a, b"], "instructions": "Two\nlines"}}
    before = api.create(
        "/agents",
        name="odd",
        system_prompt="\n  Indented.\r\nCRLF.  ",
        tags=["with, comma"],
        capabilities=["skills", {"ref": "compaction", "config": config}],
        initial_files=[{"path": "/a.bin", "content": "AAEC", "encoding": "base64", "is_readonly": True}],
        tools=[{"name": "ask", "description": "é", "parameters": {"type": "object"}}],
        network_access={"allowed": ["*.example.com"]},
        max_iterations=7,
        parallel_tool_calls=False,
    )
    form = typed(api.client.get("/agents/odd"))
    assert api.client.post("/agents/odd", form).status_code == 303 and api.get("/agents/odd") == before
    api.client.post("/agents/odd", form | {"display_name": "Odd", "max_iterations": "9"})
    after = api.get("/agents/odd")
    assert {key for key in before if before[key] != after[key]} == {
        "display_name",
        "max_iterations",
        "revision",
        "updated_at",
    }


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"tools": "[{"}, "not valid JSON"),
        ({"use.compaction": "on", "compaction.config.budget_percent": "lots"}, "percent: must be a number"),
        ({"default_model_id": "nobody/x"}, "no provider named"),
        ({"network_access.allowed": "a b"}, "must be a host"),
    ],
)
def test_a_mistake_is_explained_and_loses_no_typing(api, mistake, complaint):
    form = (
        typed(api.client.get("/agents/_new")) | {"name": "new", "system_prompt": "Typed with care."} | mistake
    )
    page = api.client.post("/agents/_new", form).content.decode()
    assert complaint in page and "Typed with care." in page and list(mistake.values())[-1] in page
    assert complaint in api.client.post("/agents/_new/preview", form).content.decode()


def test_a_reply_shows_while_it_streams(api):
    api.send(path := api.session())
    session = Session.objects.get()
    append(
        session,
        session.turns.get(),
        [NewEvent("output.message.delta", {"delta": "f", "accumulated": "Half <b>"})],
    )
    tail = api.client.get(f"/playground/{session.pk}?after=1").content.decode()
    assert "Half &lt;b&gt;" in tail and "hx-get" in tail and "Hello" not in tail
    api.work(path)
    assert "hx-get" not in api.client.get(f"/playground/{session.pk}?after=1").content.decode()


def test_a_client_side_tool_can_be_answered_in_the_playground(api, model):
    model.script = [calls("ask", question="Size?")]
    api.say(path := api.session(tools=[{"name": "ask", "description": "", "parameters": {}}]))
    page = path.replace("sessions", "playground")
    (call,) = api.client.get(page).context["awaited"]
    api.client.post(page, {"action": "answer", f"result.{call['id']}": "Large"})
    api.work(path)
    assert "Large" in model.requests[-1].last and Event.objects.filter(type="turn.completed").exists()
