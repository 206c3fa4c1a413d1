from evals_app.api import (
    agreement,
    automation,
    experiments,
    health,
    labels,
    pack_files,
    pack_revisions,
    packs,
    plans,
    regrades,
    runs,
    studies,
)

# The routes within a pack come before the pack's own, because an agent's id may hold a slash.
urlpatterns = [
    route
    for module in (
        pack_files,
        pack_revisions,
        packs,
        runs,
        labels,
        agreement,
        regrades,
        studies,
        experiments,
        automation,
        health,
        plans,
    )
    for route in module.urlpatterns
]
