"""The folders that --tackroom names, and what they add to the paths that pytest collects from."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Folder:
    path: Path
    # False if it comes from `addopts`, and so is there for every command line.
    is_typed: bool


class Folders:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folders = [self._folder(written) for written in config.getoption("tackroom")]
        self._collected = [self._absolute(argument.partition("::")[0]) for argument in config.args]

    def _folder(self, written: str) -> Folder:
        if not written.strip():
            raise pytest.UsageError("--tackroom is blank. Give it the folder that holds your packs.")
        if {written, f"--tackroom={written}"}.isdisjoint(self._config.invocation_params.args):
            return Folder(self._absolute(self._config.rootpath / os.path.expanduser(written)), is_typed=False)
        return Folder(self._absolute(os.path.expanduser(written)), is_typed=True)

    def _absolute(self, path: str | Path) -> Path:
        """As pytest does it, which does not follow links."""
        return Path(os.path.normpath(self._config.invocation_params.dir / path))

    @property
    def flags(self) -> list[str]:
        return [f"--harness-dir={folder.path}" for folder in self._folders]

    @property
    def are_wanted(self) -> bool:
        """False if `addopts` names them, and the command line asks only for tests elsewhere."""
        return any(self._is_reached(folder.path) or self._is_added(folder) for folder in self._folders)

    def _is_reached(self, path: Path) -> bool:
        return any(path.is_relative_to(each) or each.is_relative_to(path) for each in self._collected)

    def _is_added(self, folder: Folder) -> bool:
        """A path or node id inside one of the folders narrows what is collected, so then none is added."""
        if self._config.args_source != pytest.Config.ArgsSource.ARGS:
            is_wanted = folder.is_typed or self._config.invocation_params.dir == self._config.rootpath
        else:
            is_wanted = folder.is_typed and not self._is_narrowed
        return is_wanted and not any(folder.path.is_relative_to(each) for each in self._collected)

    @property
    def _is_narrowed(self) -> bool:
        return any(each.is_relative_to(folder.path) for each in self._collected for folder in self._folders)

    def added_arguments(self) -> list[str]:
        added = [folder.path for folder in self._folders if self._is_added(folder)]
        return [os.path.relpath(path, self._config.invocation_params.dir) for path in dict.fromkeys(added)]

    def as_pytest_sees(self, file: str) -> Path | None:
        """The path by which pytest comes to a file that the command listed, or None if it is in none of the folders."""
        for folder in self._folders:
            real = folder.path.resolve()
            if Path(file).is_relative_to(real):
                return folder.path / Path(file).relative_to(real)
        return None
