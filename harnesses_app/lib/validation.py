"""Checking JSON against a pydantic model, with an error that names the field and the cause."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import clip, upper_first

Model = TypeVar("Model", bound=BaseModel)
_SUBJECT = re.compile(r"^(Input|String|List|Dictionary) (?=should)")
_REWORDED = {
    "missing": "is required",
    "extra_forbidden": "is not a known field",
    "model_type": "must be an object",
    "model_attributes_type": "must be an object",
}


class InvalidFields(UserError):
    def __init__(self, causes: dict[str, str]) -> None:
        self.causes = causes
        listed = "; ".join(
            f"{name}: {cause}" if name else _about_the_whole(cause) for name, cause in causes.items()
        )
        super().__init__(listed if listed.endswith("?") else f"{listed}.", field=next(iter(causes)) or None)


def _about_the_whole(cause: str) -> str:
    return f"The value {cause}" if cause.startswith(("must", "should")) else upper_first(cause)


def parse(model: type[Model], value: Any, *, within: str = "") -> Model:
    """Validate `value` as `model`, or raise InvalidFields. `within` is put before each field's name."""
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        causes = {}
        for error in invalid.errors(include_url=False, include_input=False)[:20]:
            path = within + "".join(
                f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"]
            )
            cause = _REWORDED.get(error["type"]) or error["msg"].removeprefix("Value error, ")
            causes[clip(path.lstrip("."), 200)] = _SUBJECT.sub("", cause).rstrip(".")
        raise InvalidFields(causes) from None
