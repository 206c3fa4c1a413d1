from evals_app.api import automation, health, packs, plans, runs, studies

urlpatterns = [
    route for module in (packs, runs, studies, automation, health, plans) for route in module.urlpatterns
]
