"""Finding and reading Python modules without running them."""

import ast
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from evals_app.packs.problems import Problems

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


def module_files(folder: Path, name: str) -> list[Path]:
    """The files that importing a module from this folder would run, its own last. Empty if it is not there."""
    parts = name.split(".")
    path = folder.joinpath(*parts)
    own = [file for file in (path / "__init__.py", path.with_name(f"{parts[-1]}.py")) if is_file(file)]
    if not own:
        return []
    packages = [folder.joinpath(*parts[:end], "__init__.py") for end in range(1, len(parts))]
    return [*filter(is_file, packages), own[0]]


def is_file(path: Path) -> bool:
    """As `Path.is_file`, but false for a name that is too long."""
    try:
        return path.is_file()
    except OSError:
        return False


def installed_file(name: str) -> Path | None:
    """The file of an installed module. `find_spec` is asked only for the top package, as it would import that."""
    top, _, rest = name.partition(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if not rest:
        return Path(spec.origin) if spec.origin and spec.has_location else None
    for location in spec.submodule_search_locations or ():
        if files := module_files(Path(location), rest):
            return files[-1]
    return None


def parse_module(source: bytes, path: Path, problems: Problems) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            # Some mistakes, such as a `return` outside a function, show only when it is compiled.
            compile(tree, path.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        problems.error(path, error.lineno, f"invalid Python: {error.msg}. Correct it.")
    except (ValueError, RecursionError, MemoryError) as error:
        problems.error(path, None, f"invalid Python: {error}. Correct it.")
    else:
        return tree
    return None


def imported_names(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Each module that may be imported, after the number of dots in front of its name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield node.level, node.module or "__init__"
            yield from ((node.level, prefix + alias.name) for alias in node.names)


def bound_names(tree: ast.Module) -> list[str]:
    """Each name that the module defines, assigns or imports, once for every place that does."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
    return names


def functions_of(tree: ast.Module) -> dict[str, FunctionNode]:
    return {node.name: node for node in tree.body if isinstance(node, FunctionNode)}


def parameters_of(function: FunctionNode) -> dict[str, bool]:
    """Whether each named parameter is required."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    required_count = len(positional) - len(arguments.defaults)
    parameters = {each.arg: index < required_count for index, each in enumerate(positional)}
    for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        parameters[each.arg] = default is None
    return parameters
