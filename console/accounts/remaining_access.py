"""What someone can still do after they lose a role: act as an operator, or use a token that they made."""

from dataclasses import dataclass

from django.contrib.auth.models import User

from console.accounts.models import Membership, Role, Token
from harnesses_app.core.actor import ROLES
from harnesses_app.lib.text import clip, counted

MOST_TOKENS_NAMED = 3


def is_above(role: str | None, other: str | None) -> bool:
    """No role at all is the lowest."""
    ranks = (None, *ROLES)
    return ranks.index(role) > ranks.index(other)


def effective_role(user: User, role: str | None) -> str | None:
    """What a member with this role may really do."""
    if not user.is_active:
        return None
    return Role.ADMIN if user.is_superuser else role


@dataclass(frozen=True)
class RemainingAccess:
    user: User
    role: str | None
    # The tokens that they made and that can do more than they can.
    tokens: list[Token]
    # The tokens that can do more than they can and whose maker was not recorded, so it may be them.
    unknown_tokens: list[Token]

    @property
    def is_operator(self) -> bool:
        return self.user.is_active and self.user.is_superuser

    @property
    def warnings(self) -> list[str]:
        sentences = []
        if self.is_operator and self.role != Role.ADMIN:
            sentences.append(
                f"{self.user} is an operator, and so keeps full access to every organisation. "
                "An operator can end that in Django admin."
            )
        if self.tokens:
            sentences.append(f"Still working, and made by {self.user}: {_listed(self.tokens)}.")
        if self.unknown_tokens:
            sentences.append(f"Still working, with no known maker: {_listed(self.unknown_tokens)}.")
        return sentences


def remaining_access(org_id: str, user: User, role: str | None) -> RemainingAccess:
    """What `user` keeps in the organisation if their role there is `role`."""
    allowed = effective_role(user, role)
    tokens = [
        each for each in Token.objects.filter(org=org_id).order_by("pk") if is_above(each.role, allowed)
    ]
    return RemainingAccess(
        user,
        role,
        tokens=[token for token in tokens if token.maker_id == user.pk],
        unknown_tokens=[token for token in tokens if not token.created_by],
    )


def tokens_with_warnings(org_id: str) -> list[tuple[Token, str]]:
    """Each of the organisation's tokens, with a sentence if it can do more than its maker now can."""
    roles = dict(Membership.objects.filter(org=org_id).values_list("user", "role"))
    tokens = Token.objects.filter(org=org_id).select_related("maker").order_by("pk")
    return [(token, _warning(token, roles)) for token in tokens]


def _warning(token: Token, roles: dict[int, str]) -> str:
    maker = token.maker
    if maker is None:
        return ""
    role = effective_role(maker, roles.get(maker.pk))
    if not is_above(token.role, role):
        return ""
    if not maker.is_active:
        return f"The account of {maker} is disabled, but this token still works."
    if role is None:
        return f"{maker} is no longer a member, but this token still works."
    return f"{maker} now has the {role} role, but this token keeps the {token.role} role."


def _listed(tokens: list[Token]) -> str:
    names = [clip(token.name, 30) for token in tokens[:MOST_TOKENS_NAMED]]
    if len(tokens) > MOST_TOKENS_NAMED:
        names.append("…")
    return f"{counted(len(tokens), 'token')} ({', '.join(names)})"
