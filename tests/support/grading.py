"""The grader and the judge's reader, giving the JSON that reports hold."""

import asyncio

from evals_app.grading.assertions import build_assertions
from evals_app.grading.evidence import Evidence
from evals_app.grading.grader import run_checks
from evals_app.grading.judge import read_judgement


def check_all(assertions, evidence):
    return [check.as_json() for check in asyncio.run(run_checks(assertions, evidence))]


def read_verdict(reply, answer=""):
    return read_judgement(reply, answer).as_json()


def check_one(fields, answer):
    """The result of one assertion, given in its stored form."""
    (check,) = asyncio.run(run_checks(build_assertions([fields]), Evidence(answer)))
    return check
