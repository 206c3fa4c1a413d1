from evals_app.api import automation, packs, runs

urlpatterns = [route for module in (packs, runs, automation) for route in module.urlpatterns]
