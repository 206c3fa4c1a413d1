"""The pytest plugin. pytest loads this module in every project, so it imports nothing more without --tackroom."""

import pytest

from pytest_tackroom import options


def pytest_addoption(parser: "pytest.Parser") -> None:
    options.add_options(parser)


def pytest_configure(config: "pytest.Config") -> None:
    if not config.getoption("tackroom"):
        options.refuse_stray_options(config)
        return
    from pytest_tackroom.session import register

    register(config)
