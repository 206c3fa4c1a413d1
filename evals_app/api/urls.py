from evals_app.api import automation, packs, runs, studies

urlpatterns = [route for module in (packs, runs, studies, automation) for route in module.urlpatterns]
