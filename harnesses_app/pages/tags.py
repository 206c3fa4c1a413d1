"""The design system's pieces, as template tags and filters."""

import json
import re
from datetime import datetime
from typing import Any

from django import template
from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.encoding import escape_uri_path
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from harnesses_app.lib import text
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness
from harnesses_app.pages import diffs
from harnesses_app.pages.console_words import capitalised, in_console_words
from harnesses_app.pages.form_errors import FormErrors
from harnesses_app.pages.markdown import render_markdown
from harnesses_app.pages.receipts import KEY_FIELD, ORG_FIELD
from harnesses_app.runtime.remedies import Place, remedy_for

register = template.Library()
register.filter("markdown", render_markdown)
register.filter("console_words", in_console_words)
register.filter("unified_diff", diffs.unified)

# A sign and a word go with every colour.
TONES = {
    "good": (
        "✓",
        "pass passed finished delivered active better fixed no_difference_found no_worse explained",
    ),
    "bad": ("✕", "fail failed failing newly_failing broken worse regressed"),
    "odd": ("!", "error erroring incomplete interrupted could_not_tell ungraded"),
    "warn": ("~", "flaky warning suspect unconfirmed drifted new checks_changed"),
    "busy": ("◔", "running queued pending"),
    "plain": ("-", ""),
}
TONE_OF = {word: tone for tone, (_, words) in TONES.items() for word in words.split()}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


@register.simple_tag
def badge(word: str, label: object = "") -> SafeString:
    html = '<span class="badge {}"><i aria-hidden="true">{}</i>{}</span>'
    return format_html(html, tone(word), TONES[tone(word)][0], label or words_of(word))


@register.filter
def tone(word: str) -> str:
    return TONE_OF.get(word, "plain")


@register.filter
def words_of(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def when(moment: datetime | None) -> SafeString | str:
    if not moment:
        return ""
    said = _time_in_words(moment)
    return mark_safe(
        f'<time datetime="{moment.isoformat()}" title="{moment:%Y-%m-%d %H:%M:%S} UTC">{said}</time>'
    )


def _time_in_words(moment: datetime) -> str:
    seconds_ago = (timezone.now() - moment).total_seconds()
    distance, is_future = abs(seconds_ago), seconds_ago < -1
    if distance > 30 * 86_400:
        return f"{moment.day} {moment:%b %Y}"
    for size, unit in _UNITS:
        if distance >= size:
            amount = f"{distance // size:.0f} {unit}"
            return f"in {amount}" if is_future else f"{amount} ago"
    return "in a moment" if is_future else "just now"


@register.filter
def number(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else ""


@register.filter
def counted(value: int, noun: str) -> str:
    return text.counted(value or 0, noun)


@register.filter
def percent(rate: object) -> str:
    return text.percent_in_words(rate) if isinstance(rate, int | float) else ""


@register.filter
def duration(ms: object) -> str:
    if not isinstance(ms, int | float):
        return ""
    return text.duration_in_words(ms)


@register.filter
def pretty(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=str)


@register.filter
def sentence(message: str) -> SafeString:
    """A message that was written for the terminal too, in the console's words and with its `code` set as code."""
    escaped = escape(capitalised(in_console_words(message)))
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escaped))


@register.simple_tag(takes_context=True)
def link_with(context: template.Context, **changes: object) -> str:
    """This page's address with other filters, from its first page unless the change is to the page."""
    request = context["request"]
    query = request.GET.copy()
    for name, value in ({"cursor": None, "offset": None} | changes).items():
        query[name] = "" if value is None else str(value)
    for name in [name for name in query if not query[name]]:
        del query[name]
    return escape_uri_path(request.path) + (f"?{query.urlencode()}" if query else "")


@register.simple_tag(takes_context=True)
def form_fields(context: template.Context) -> SafeString:
    """The hidden fields of a form that changes something. They bind it to its organisation, and make it act once."""
    fields = {
        "csrfmiddlewaretoken": context["csrf_token"],
        ORG_FIELD: context["actor"].org_id,
        KEY_FIELD: new_id("form"),
    }
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', fields.items())


@register.inclusion_tag("parts/field.html", takes_context=True)
def field(context: template.Context, name: str, label: str, kind: str = "text", **more: Any) -> Json:
    """A labelled control, filled from the page's `values` and `errors`. `options` are values, or pairs with labels."""
    options = [
        each if isinstance(each, tuple | list) else (each, each) for each in more.pop("options", None) or ()
    ]
    options = [("", more["blank"]), *options] if "blank" in more else options
    value = (context.get("values") or {}).get(name, more.pop("value", ""))
    value = "" if value is None else str(value)
    if kind == "select" and value and value not in (str(option) for option, _ in options):
        options.append((value, value))
    errors = context.get("errors") or {}
    if isinstance(errors, FormErrors):
        errors.labels[name] = label
    return {
        "id": more.get("prefix", "") + re.sub(r"\W", "-", name) + "-field",
        "name": name,
        "label": label,
        "kind": kind,
        "value": value,
        "options": [(str(option), shown) for option, shown in options],
        "error": errors.get(name),
        **more,
    }


@register.simple_block_tag(takes_context=True)
def under_problem(context: template.Context, content: SafeString) -> SafeString:
    """A page's content, under the reason why its form was refused. It is drawn first, to learn the fields' labels."""
    problem, errors = context.get("problem"), context.get("errors")
    if not problem:
        return content
    if isinstance(errors, FormErrors) and errors.is_about_values:
        problem = errors.summary()
    return format_html("{}{}", render_to_string("parts/problem.html", {"problem": problem}), content)


@register.simple_tag
def upload_limit() -> int:
    return settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0


@register.filter
def mebibytes(size: int) -> str:
    return f"{size // 2**20} MiB"


@register.filter
def address(row: Harness | Agent) -> str:
    """A catalog agent's name may hold any character, so its id is used."""
    if isinstance(row, Harness):
        return f"/harnesses/{row.name}"
    return f"/agents/{row.pk if row.catalog_file else row.name}"


@register.filter
def words(text: str) -> list[str]:
    return text.split()


@register.filter
def compact(value: object) -> str:
    return text.clip(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 500)


@register.filter
def remedy(error_code: str) -> str:
    return remedy_for(error_code, Place.CONSOLE) or ""


@register.filter
def chat_remedy(error_code: object) -> str:
    return remedy_for(str(error_code), Place.CHAT) or ""
