"""What a page says about a form that was refused: each field by its label, and each cause in plain words."""

import re

from harnesses_app.definitions.fields import FIELD_LABELS
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.ids import SLUG
from harnesses_app.lib.text import clip, upper_first
from harnesses_app.lib.validation import InvalidFields
from harnesses_app.runtime.layers import TOOL_NAME

# What each pattern that a form can break asks for.
_PATTERNS = {
    f"^{SLUG}$": "must be lower-case letters and digits, in words joined by single hyphens",
    "^[a-z0-9]+([-_][a-z0-9]+)*$": (
        "must be lower-case letters and digits, in words joined by single hyphens or underscores"
    ),
    r"^[\w.@+-]{1,150}$": "must be 1 to 150 letters, digits or the signs . @ + - _, with no spaces",
    TOOL_NAME: "must be 1 to 64 letters, digits, hyphens or underscores",
    r"\S": "must be filled in",
}
# The validator's wording, which REST keeps, and a page's. The first that matches the whole cause is used.
_CAUSES = {
    "is required|should have at least 1 character|needs text that is not blank": "must be filled in",
    "should have at least 1 item.*": "needs at least one",
    r"should have at least (\d+) items.*": r"needs at least \1",
    r"should have at most (\d+) items?.* not (\d+)": r"can have at most \1, and has \2",
    r"should have (at (?:least|most) \d+ characters?)": r"must have \1",
    "should be a valid integer.*": "must be a whole number",
    "Unable to parse input string as an integer.*": "is too large a number",
    "should be a (valid|finite) number.*": "must be a number",
    "should be a valid boolean.*": "must be true or false",
    "should be a valid date.*": "must be a date, such as 2026-01-31",
    "should be a valid string.*": "must be text",
    "should be a valid (list|tuple|set).*": "must be a list",
    "should be a valid dictionary.*": "must be an object",
    "should be greater than or equal to (.+)": r"must be \1 or more",
    "should be less than or equal to (.+)": r"must be \1 or less",
    "should be greater than (.+)": r"must be more than \1",
    "should (.+)": r"must \1",
}
# For a field that the page does not show under its own name. Any other is called by its name, in words.
_LABELS = {
    **FIELD_LABELS,
    "judge_model": "Judge",
    "repeat": "Repeats",
    "message.content": "Message",
    "network_access.allowed": "Allowed addresses",
    "network_access.blocked": "Blocked addresses",
    "offset": "Place in the list",
    "cursor": "Place in the list",
}


class FormErrors(dict[str, str]):
    """The message under each field, by the field's name. The `field` tag adds the labels as it draws them."""

    def __init__(self, error: UserError) -> None:
        self._error = error
        self.labels: dict[str, str] = {}
        if not isinstance(error, InvalidFields):
            self[(error.field or "").partition("[")[0]] = str(error)
            return
        for path, cause in error.causes.items():
            name, entry = _split(path)
            said = _plain_cause(cause)
            self.setdefault(name, f"{entry.capitalize()}: {said}" if entry else said)

    @property
    def is_about_values(self) -> bool:
        """Whether the error's own text is the validator's, and so not for a page."""
        return isinstance(self._error, InvalidFields)

    def summary(self) -> str:
        if not isinstance(self._error, InvalidFields):
            return str(self._error)
        return "\n".join(self._line(path, cause) for path, cause in self._error.causes.items())

    def _line(self, path: str, cause: str) -> str:
        name, entry = _split(path)
        label = self.labels.get(name) or _LABELS.get(name) or _in_words(name).capitalize()
        place = ", ".join(filter(None, [label, entry]))
        return f"{place}: {_plain_cause(cause)}" if place else upper_first(_plain_cause(cause))


def page_message(error: UserError) -> str:
    """For an error that is shown apart from its form. Use it in place of `str(error)`."""
    return FormErrors(error).summary()


def _split(path: str) -> tuple[str, str]:
    """The field of a path such as `tools[0].name`, and the place in it: "name of entry 1"."""
    name, _, rest = path.partition("[")
    number, _, inner = rest.partition("]")
    # A page sends a message as a list of one part.
    if not number.isdigit() or name == "message.content":
        return name, ""
    entry = f"entry {int(number) + 1}"
    return name, f"{_in_words(inner)} of {entry}" if inner else entry


def _in_words(name: str) -> str:
    steps = re.sub(r"_id$|\[\d+\]|\.config(?=\.)", "", name).strip(".").split(".")
    return ", ".join(steps).replace("_", " ")


def _plain_cause(cause: str) -> str:
    if pattern := re.fullmatch("should match pattern '(.*)'", cause):
        return _PATTERNS.get(pattern[1], "is not written in a way that is accepted") + "."
    for wording, plain in _CAUSES.items():
        if found := re.fullmatch(wording, cause):
            return (
                re.sub(r"(?<![.\d])\d{5,}", lambda digits: f"{int(digits[0]):,}", found.expand(plain)) + "."
            )
    return clip(cause if cause.endswith("?") else f"{cause}.", 500)
