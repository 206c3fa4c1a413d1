from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from harnesses_app.lib.names import is_printable
from harnesses_app.lib.secrets import SHORTEST_SECRET
from harnesses_app.lib.text import Json
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.messages import ToolCall
from harnesses_app.runtime.tools import Arguments, Tool, ToolError, tool

MAX_KEY = 255
MAX_VALUE = 64 * 1024
MAX_ITEMS = 1000


class Operation(Arguments):
    operation: Literal["set", "get", "delete", "list"]
    value: str | None = Field(None, max_length=MAX_VALUE)


class KvStore(Operation):
    """Keep text under a key for the rest of the session."""

    key: str | None = Field(None, min_length=1, max_length=MAX_KEY)


class SecretStore(Operation):
    """Keep a credential, encrypted, for the rest of the session."""

    name: str | None = Field(None, min_length=1, max_length=MAX_KEY)


def kv_store(given: KvStore, context: Context) -> Json:
    return _operate(context.session.values, given, "key", given.key)


def secret_store(given: SecretStore, context: Context) -> Json:
    if given.operation == "set" and given.value is not None and len(given.value) < SHORTEST_SECRET:
        raise ToolError(f"A secret has at least {SHORTEST_SECRET} characters.")
    return _operate(context.session.secrets, given, "name", given.name)


def _operate(store: dict[str, str], given: Operation, field: str, key: str | None) -> Json:
    result: Json = {"operation": given.operation}
    if given.operation == "list":
        return result | {"keys": sorted(store), "count": len(store)}
    if key is None or not is_printable(key):
        raise ToolError(f'"{given.operation}" needs a printable {field}.')
    result[field] = key
    if given.operation == "get":
        return result | {"found": key in store, "value": store.get(key)}
    if given.operation == "delete":
        return result | {"deleted": store.pop(key, None) is not None}
    if given.value is None:
        raise ToolError('"set" needs a value.')
    if key not in store and len(store) >= MAX_ITEMS:
        raise ToolError(f"The store is at its limit of {MAX_ITEMS:,} items. Delete some.")
    store[key] = given.value
    return result | {"success": True}


class Storage(Capability):
    """A key/value store, and secrets that are encrypted at rest and masked in events and reports."""

    name = "Storage"
    category = "Storage"
    features = ("secrets", "key_value")
    guidance = (
        "Use kv_store for notes that you will need later, and secret_store for keys and passwords. "
        "Earlier messages show a secret as [secret]: get it again when you need it, and never repeat it in a reply."
    )

    def tools(self) -> list[Tool]:
        return [tool("kv_store", KvStore, kv_store), tool("secret_store", SecretStore, secret_store)]

    def on_tool_calls(self, calls: Sequence[ToolCall], context: Context) -> None:
        for call in calls:
            if call.name == "secret_store" and (value := call.malformed or call.arguments.get("value")):
                context.session.masker.add(str(value))
