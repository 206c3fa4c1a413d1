"""A model's Markdown as HTML that can run nothing and load nothing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Past this, text is shown as it is: some Markdown takes more than linear time to parse.
MAX_RENDERED_CHARACTERS = 50_000
_LINK_SCHEMES = ("http://", "https://", "mailto:")


def render_markdown(text: str) -> SafeString:
    if len(text) > MAX_RENDERED_CHARACTERS:
        return format_html("<pre>{}</pre>", text)
    return SafeString(_parser().render(text))


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Not relative ones either, which would pass for a part of the console."""
        return url.lower().startswith(_LINK_SCHEMES)


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.add_render_rule("image", _image_as_link)
    for rule in ("link_open", "th_open", "td_open", "heading_open", "heading_close"):
        parser.add_render_rule(rule, _render_restricted_tag)
    return parser


def _image_as_link(renderer: Any, tokens: Sequence[Token], index: int, *unused: object) -> str:
    image = tokens[index]
    link = '<a href="{}" rel="noopener noreferrer nofollow">[image: {}]</a>'
    return format_html(link, image.attrs["src"], image.content or "no description")


def _render_restricted_tag(renderer: Any, tokens: Sequence[Token], index: int, *context: object) -> str:
    token = tokens[index]
    token.attrs.pop("style", None)
    if token.type == "link_open":
        token.attrs["rel"] = "noopener noreferrer nofollow"
    elif token.type.startswith("heading"):
        # Below the page's own headings.
        token.tag = "h3" if token.tag in ("h1", "h2") else "h4"
    return str(renderer.renderToken(tokens, index, *context))
