"""The plugin's options and ini settings. Each stands for the flag of `tackroom run` that it is named after."""

from typing import Literal, NamedTuple

import pytest


class Option(NamedTuple):
    flag: str
    metavar: str
    help: str
    # pytest's name for the type of its ini setting. A line list is for a flag that can be repeated.
    kind: Literal["string", "linelist", "paths", "bool"] = "string"

    @property
    def setting(self) -> str:
        return "tackroom_" + self.flag.replace("-", "_")


# Listing the cases needs these too.
FILE_OPTIONS = (
    Option("agent-providers-catalog", "PATH", "a folder or file of agents", "paths"),
    Option("mcp-providers-catalog", "PATH", "a folder or file of MCP servers", "paths"),
    Option("strict", "", "treat warnings about the files as errors", "bool"),
)
OPTIONS = (
    Option("model", "PROVIDER/NAME", "the model to test, instead of the agent's"),
    Option("param", "KEY=VALUE", "a request parameter, such as temperature=0; repeatable", "linelist"),
    Option("harness", "NAME[@REV]", "the harness to test, instead of the agent's"),
    Option("harness-backend", "NAME", "where the agent runs"),
    Option("judge-model", "PROVIDER/NAME", "the model that scores rubrics"),
    Option("judge-param", "KEY=VALUE", "a request parameter for the judge; repeatable", "linelist"),
    Option("repeat", "K", "trials for each case"),
    Option("concurrency", "N", "trials at once"),
    Option("timeout", "S", "seconds for one trial"),
    Option("retries", "N", "retries for each model call"),
    Option("max-trials", "N", "run no more trials than this"),
    Option("max-cost", "USD", "start no trial once this is spent"),
    Option("reuse", "RUN", "take this run's answers and verdicts where nothing has changed"),
    Option("server", "URL", "run the cases on a team's workers"),
    Option("markdown", "FILE", "write the run's report as Markdown", "paths"),
    *FILE_OPTIONS,
)


def add_options(parser: "pytest.Parser") -> None:
    add = parser.getgroup("tackroom", "Tackroom's cases as tests").addoption
    add(
        "--tackroom",
        action="append",
        metavar="DIR",
        help="collect the cases in this folder of packs; repeatable",
    )
    for option in OPTIONS:
        name = f"--tackroom-{option.flag}"
        if option.kind == "bool":
            add(name, action="store_true", help=option.help)
        else:
            action = "append" if option.kind == "linelist" else "store"
            add(name, action=action, metavar=option.metavar, help=option.help)
        parser.addini(option.setting, f"the default for {name}", type=option.kind)


def refuse_stray_options(config: "pytest.Config") -> None:
    """Without --tackroom no case would run, and the other tests could pass."""
    for option in OPTIONS:
        if config.getoption(option.setting):
            raise pytest.UsageError(
                f"--tackroom-{option.flag} does nothing without --tackroom DIR. "
                f"Add that, or write {option.setting} in your pytest settings instead."
            )


def command_flags(config: "pytest.Config", options: tuple[Option, ...]) -> list[str]:
    """The command's flags for these options. The command line wins over the ini file."""
    flags = []
    for option in options:
        value = config.getoption(option.setting)
        if value is None or value is False:
            value = config.getini(option.setting) or []
        if value is True:
            flags.append(f"--{option.flag}")
        else:
            values = value if isinstance(value, list) else [value]
            flags += [f"--{option.flag}={each}" for each in values]
    return flags
