from django.urls import path

from evals_app.pages.regrade import Regrade

urlpatterns = [path("runs/<str:run_id>/regrade", Regrade.as_view())]
