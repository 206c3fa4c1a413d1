"""Keeping a library from importing dependencies that we seldom or never use."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _DeferredModule(ModuleType):
    """Stands in for a module, and imports it when one of its attributes is first read."""

    def __getattr__(self, attribute: str) -> Any:
        self.unregister()
        return getattr(import_module(self.__name__), attribute)

    def unregister(self) -> None:
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)


@contextmanager
def deferred_imports(*names: str) -> Iterator[None]:
    """Within the block, `import name` gives a stand-in, and the module itself is loaded on first use.

    `importlib.util.LazyLoader` cannot do this, because an import statement is enough to make it load.
    """
    stand_ins = [_DeferredModule(name) for name in names if name not in sys.modules and find_spec(name)]
    for stand_in in stand_ins:
        sys.modules.setdefault(stand_in.__name__, stand_in)
    try:
        yield
    finally:
        for stand_in in stand_ins:
            stand_in.unregister()
