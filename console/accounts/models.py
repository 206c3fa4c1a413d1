from django.conf import settings
from django.db import models

from harnesses_app.models.fields import AnyTextField, IdField


class Role(models.TextChoices):
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


class Organisation(models.Model):
    id = IdField(prefix="org")
    name = models.SlugField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="one_role_per_organisation")]

    def __str__(self) -> str:
        return f"{self.user} is {self.role} of {self.org}"


class FormerMember(models.Model):
    """Someone who was removed. It lets the organisation's admins add that account again, and no other."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="former_member_once")]

    def __str__(self) -> str:
        return f"{self.user} was a member of {self.org}"


class AccessChange(models.Model):
    """A change to a user, a member or a token."""

    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    author = AnyTextField()
    summary = AnyTextField()
    at = models.DateTimeField(auto_now_add=True)
    is_logged = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=models.Q(is_logged=False), name="access_change_to_log")
        ]

    def __str__(self) -> str:
        return f"{self.author} {self.summary}"


class Token(models.Model):
    """Only its digest is stored. A plain SHA-256 is enough for 256 random bits, and survives a change of secret key."""

    id = IdField(prefix="token")
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="tokens")
    name = AnyTextField()
    role = models.CharField(max_length=16, choices=Role)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    # Its first characters, by which a person can tell it from others.
    hint = models.CharField(max_length=16, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False)
    # A user, a token or the command line. It is empty for a token from a release that did not record it.
    created_by = AnyTextField(blank=True, default="", editable=False)
    # The account behind `created_by`. Deleting it would hide that the token has outlived its maker.
    maker = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, editable=False, related_name="tokens"
    )

    def __str__(self) -> str:
        return self.name


class LoginAttempt(models.Model):
    """One that has not succeeded, counted against a user name or an address."""

    key = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.key


class OneTimeLink(models.Model):
    """A way in that `tackroom serve` prints, and so only someone at the server's terminal has."""

    class Purpose(models.TextChoices):
        FIRST_ADMIN = "first_admin"
        SOLO_ADMIN = "solo_admin"

    digest = models.CharField(max_length=64, unique=True, editable=False)
    purpose = models.CharField(max_length=16, choices=Purpose)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.purpose
