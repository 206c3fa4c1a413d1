"""The addresses of a pack's files, revisions and conflicts."""

from django.urls import path

from evals_app.pages.pack_conflicts import Conflicts
from evals_app.pages.pack_file import Download, OneFile
from evals_app.pages.pack_file_list import FileList
from evals_app.pages.pack_revisions import Revisions, Zip

urlpatterns = [
    path("pack-files", FileList.as_view()),
    path("pack-new-file", OneFile.as_view()),
    path("pack-download", Download.as_view()),
    path("pack-versions", Revisions.as_view()),
    path("pack-zip", Zip.as_view()),
    path("pack-conflicts", Conflicts.as_view()),
]
