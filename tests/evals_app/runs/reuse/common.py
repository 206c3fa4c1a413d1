RUBRIC = {"rubric": "Be right.", "min_score": 0.5}
PRICE = {"input": 1000, "output": 1000}


def reuse(project, model, *flags, source="last"):
    """A run that reuses another. The server then lists only this run's requests."""
    model.requests.clear()
    return project.run("--reuse", source, *flags)


def calls_made(model):
    return len(model.asked), len(model.judged)


def numbered_answers(model):
    numbers = iter(range(1, 1000))
    model.agent = lambda request: f"yes {next(numbers)}"


def answers(outcome):
    return {(each["scenario_id"], each["repeat"]): each["output_excerpt"] for each in outcome.results}
