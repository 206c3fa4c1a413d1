from harnesses_app.api import catalog, definitions, events, files, sessions

urlpatterns = [
    route for module in (definitions, catalog, sessions, events, files) for route in module.urlpatterns
]
