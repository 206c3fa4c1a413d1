from django.urls import path

from evals_app.pages import (
    case_history,
    changes,
    draft_test,
    experiments,
    health,
    overview,
    packs,
    plans,
    runs,
    save_scenario,
    stats,
    studies,
    trials,
    webhooks,
)

urlpatterns = [
    path("", overview.Overview.as_view()),
    path("packs", packs.Packs.as_view()),
    path("packs/<path:agent_id>", packs.OnePack.as_view()),
    path("runs", runs.Runs.as_view()),
    path("runs/new", runs.NewRun.as_view()),
    path("runs/<str:run_id>", runs.OneRun.as_view()),
    path("runs/<str:run_id>/report", runs.Report.as_view()),
    path("trials/<str:trial_id>", trials.OneTrial.as_view()),
    path("comparisons", studies.Comparisons.as_view()),
    path("comparisons/<str:comparison_id>", studies.OneComparison.as_view()),
    path("explanations/<str:explanation_id>", studies.OneExplanation.as_view()),
    path("experiments", experiments.Experiments.as_view()),
    path("experiments/<str:experiment_id>", experiments.OneExperiment.as_view()),
    *(
        path(f"{kind}/<str:ref>/test", draft_test.DraftTest.as_view(section=kind))
        for kind in ("harnesses", "agents")
    ),
    path("playground/<str:session_id>/scenario", save_scenario.SavedScenario.as_view()),
    path("trials/<str:trial_id>/images/<str:key>", trials.TrialImage.as_view()),
    path("history", case_history.History.as_view()),
    path("answers", case_history.Answers.as_view()),
    path("changes", changes.Changes.as_view()),
    path("stats", stats.Stats.as_view()),
    path("health", health.Health.as_view()),
    path("plans", plans.Plans.as_view()),
    path("plans/<str:plan_id>", plans.OnePlan.as_view()),
    path("settings/webhooks", webhooks.Webhooks.as_view()),
]
