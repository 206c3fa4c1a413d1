from evals_app.api import automation, experiments, health, packs, plans, runs, studies

urlpatterns = [
    route
    for module in (packs, runs, studies, experiments, automation, health, plans)
    for route in module.urlpatterns
]
