"""The grader and the judge's reader, giving the JSON that reports hold."""

import asyncio

from evals_app.grading.grader import run_checks
from evals_app.grading.judge import read_judgement


def check_all(assertions, evidence):
    return [check.as_json() for check in asyncio.run(run_checks(assertions, evidence))]


def read_verdict(reply, answer=""):
    return read_judgement(reply, answer).as_json()
