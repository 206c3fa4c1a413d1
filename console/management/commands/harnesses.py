from console.management.definitions import DefinitionCommand
from harnesses_app.models import Harness


class Command(DefinitionCommand):
    help = "Manage harnesses. Every change makes a revision."
    kind = Harness
