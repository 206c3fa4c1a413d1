from django.urls import path

from harnesses_app.pages import capabilities, definitions, playground

_DEFINITION_PAGES = {
    "": definitions.Definitions,
    "/<str:ref>": definitions.Editor,
    "/<str:ref>/preview": definitions.LivePreview,
    "/<str:ref>/check-name": definitions.NameCheck,
    "/<str:ref>/revisions": definitions.Revisions,
    "/<str:ref>/usage": definitions.Usage,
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
