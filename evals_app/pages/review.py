from django.urls import path

from evals_app.pages.trial_labels import TrialLabels

urlpatterns = [path("trials/<str:trial_id>/labels", TrialLabels.as_view())]
