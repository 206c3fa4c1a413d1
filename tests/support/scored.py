"""Reports whose trials have named scores, ready to be imported."""


def check(kind, passed, **more):
    return {"name": kind, "pass": passed, "wanted": f"wanted by {kind}", "found": f"found by {kind}"} | more


def criterion(score, verdict="It will do.", **more):
    return {"score": score, "verdict": verdict, "min_score": 0.8} | more


def scored_entry(case, outcome="pass", checks=(), criteria=None, **more):
    scores = [each["score"] for each in (criteria or {}).values() if each["score"] is not None]
    judgement = criteria and {"score": sum(scores) / len(scores), "verdict": "", "criteria": criteria}
    return {
        "agent_provider_id": "tutor",
        "scenario_id": case,
        "status": "pass" if outcome == "pass" else "fail",
        "outcome": outcome,
        "timestamp": "2025-03-01T10:00:00+00:00",
        "output_excerpt": "She has 18 left.",
        "assertion_results": list(checks),
        "eval": judgement,
    } | more
