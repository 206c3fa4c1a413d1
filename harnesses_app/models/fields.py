"""Fields that any text can be stored in.

PostgreSQL refuses NUL and no database takes a lone surrogate, so both become visible markers here.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

from django.db import models
from pydantic_core import PydanticSerializationError, from_json, to_json

from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import map_strings, well_formed

if TYPE_CHECKING:
    _CharField = models.CharField[str, str]
    _TextField = models.TextField[str, str]
    _JSONField = models.JSONField[Any, Any]
else:
    _CharField, _TextField, _JSONField = models.CharField, models.TextField, models.JSONField


def storable(text: str) -> str:
    return well_formed(text).replace("\0", "\u2400")


class IdField(_CharField):
    """A primary key that is also the public id."""

    def __init__(self, *, prefix: str) -> None:
        self.prefix = prefix
        super().__init__(primary_key=True, max_length=48, editable=False, default=partial(new_id, prefix))

    def deconstruct(self) -> Any:
        name, path, _, _ = super().deconstruct()
        return name, path, [], {"prefix": self.prefix}


class AnyTextField(_TextField):
    def get_prep_value(self, value: Any) -> Any:
        return storable(value) if isinstance(value, str) else super().get_prep_value(value)


class DocumentField(_JSONField):
    """JSON kept as text: PostgreSQL's jsonb would reorder keys, and nothing queries inside a document."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        if value is None:
            return None
        try:
            return from_json(value)
        except ValueError:
            # Django's parser is slower, but reads documents that nest deeper.
            return super().from_db_value(value, expression, connection)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        try:
            encoded = to_json(value, inf_nan_mode="null")
            if b"\\u0000" not in encoded:
                return encoded.decode()
        except (PydanticSerializationError, UnicodeError):
            pass
        return to_json(map_strings(value, storable), inf_nan_mode="null").decode()
