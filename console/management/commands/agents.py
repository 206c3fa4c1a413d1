from console.management.definitions import DefinitionCommand
from harnesses_app.models import Agent


class Command(DefinitionCommand):
    help = "Manage agents. Every change makes a revision."
    kind = Agent
