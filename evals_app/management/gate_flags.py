"""The flags that say what makes a comparison's candidate worse."""

import argparse
from collections.abc import Callable
from typing import TypeVar

from evals_app.studies.rules import GateRules, read_increase, read_named_score_drop, read_tolerance
from harnesses_app.lib.repeated_flags import AppendPair
from harnesses_app.lib.validation import parse

Value = TypeVar("Value")


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what counts as worse").add_argument
    add(
        "--tolerance",
        type=_flag_type(read_tolerance),
        metavar="DROP",
        help="such as 10%%: stop as soon as the candidate is shown to be worse, or to be within this drop",
    )
    add(
        "--max-score-drop",
        action=AppendPair,
        type=_flag_type(read_named_score_drop),
        metavar="[NAME=]DROP",
        help="such as 0.1: how far the mean of this score, or of any score, may fall; repeatable",
    )
    add(
        "--max-cost-increase",
        type=_flag_type(read_increase),
        metavar="SHARE",
        help="such as 20%%: how much more a trial may cost",
    )
    add(
        "--max-latency-increase",
        type=_flag_type(read_increase),
        metavar="SHARE",
        help="such as 50%%: how much longer the agent may take",
    )


def given_rules(options: argparse.Namespace) -> GateRules:
    given = {name: getattr(options, name) for name in GateRules.model_fields}
    return parse(GateRules, given | {"max_score_drop": dict(options.max_score_drop or ())})


def _flag_type(read: Callable[[str], Value]) -> Callable[[str], Value]:
    """argparse shows a reason only if it comes as an ArgumentTypeError."""

    def read_flag(text: str) -> Value:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return read_flag
