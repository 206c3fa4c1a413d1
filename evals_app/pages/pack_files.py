"""The addresses of a pack's files, revisions and conflicts."""

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import path

from evals_app.pages.pack_conflicts import Conflicts
from evals_app.pages.pack_file import Download, OneFile
from evals_app.pages.pack_file_list import FileList
from evals_app.pages.pack_revisions import Revisions, Zip

_LIST, _ONE = FileList.as_view(), OneFile.as_view()


def files_or_file(request: HttpRequest) -> HttpResponseBase:
    return _ONE(request) if request.GET.get("path") else _LIST(request)


urlpatterns = [
    path("pack-files", files_or_file),
    path("pack-new-file", _ONE),
    path("pack-download", Download.as_view()),
    path("pack-versions", Revisions.as_view()),
    path("pack-zip", Zip.as_view()),
    path("pack-conflicts", Conflicts.as_view()),
]
