import getpass
from contextlib import suppress
from dataclasses import dataclass

from harnesses_app.lib.errors import Forbidden

ROLES = ("viewer", "editor", "admin")


@dataclass(frozen=True)
class Actor:
    """Who is acting, and in which organisation. A request has one as `request.actor`."""

    org_id: str
    name: str
    role: str = "admin"
    # The command line and superusers. Only they may name what lies on the server.
    is_operator: bool = False
    # The account behind it: the one that is logged in, or the one that made the token.
    user_id: int | None = None

    def can(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: str) -> None:
        if not self.can(role):
            raise Forbidden(f"This needs the {role} role, and you have the {self.role} role.")

    @classmethod
    def operator(cls, org_id: str) -> "Actor":
        with suppress(OSError, KeyError):
            return cls(org_id, f"{getpass.getuser()} (command line)", is_operator=True)
        return cls(org_id, "command line", is_operator=True)
