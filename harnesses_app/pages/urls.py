from django.urls import path

from harnesses_app.pages import capabilities, definitions, editor, playground, removal, revisions, usage

_DEFINITION_PAGES = {
    "": definitions.Definitions,
    "/<str:ref>": editor.Editor,
    "/<str:ref>/preview": editor.LivePreview,
    "/<str:ref>/check-name": editor.NameCheck,
    "/<str:ref>/revisions": revisions.Revisions,
    "/<str:ref>/usage": usage.Usage,
    "/<str:ref>/archive": removal.Archive,
    "/<str:ref>/delete": removal.Delete,
}

urlpatterns = [
    *(
        path(section + route, page.as_view(section=section))
        for section in ("harnesses", "agents")
        for route, page in _DEFINITION_PAGES.items()
    ),
    path("capabilities", capabilities.Catalog.as_view()),
    path("capabilities/<path:ref>", capabilities.OneCapability.as_view()),
    path("playground", playground.Playground.as_view()),
    path("playground/<str:session_id>", playground.Chat.as_view()),
]
