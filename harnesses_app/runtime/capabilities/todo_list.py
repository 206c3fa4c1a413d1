from collections import Counter
from typing import Literal

from pydantic import Field

from harnesses_app.lib.text import Json
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.tools import Arguments, Tool, tool


class Todo(Arguments):
    content: str = Field(min_length=1)
    activeForm: str = Field(min_length=1, description="The same, as it is being done: Running the tests")
    status: Literal["pending", "in_progress", "completed"]


class WriteTodos(Arguments):
    """Replace your task list. Send the whole list each time."""

    todos: list[Todo]


def write_todos(given: WriteTodos, context: Context) -> Json:
    counts = Counter(todo.status for todo in given.todos)
    result: Json = {"success": True, "total_tasks": len(given.todos)}
    result |= {
        "pending": counts["pending"],
        "in_progress": counts["in_progress"],
        "completed": counts["completed"],
    }
    if counts["in_progress"] > 1:
        result["warning"] = "Several tasks are in progress. Work on one at a time."
    elif counts["pending"] and not counts["in_progress"]:
        result["warning"] = "No task is in progress. Mark the one that you are starting."
    return result | given.model_dump()


class TodoList(Capability):
    """A task list that lives in the conversation. Nothing is stored."""

    name = "Task List"
    category = "Productivity"
    guidance = "For work of several steps, plan with write_todos. Keep one task in progress, and update the list as you go."

    def tools(self) -> list[Tool]:
        return [tool("write_todos", WriteTodos, write_todos, may_be_deferred=False)]
