from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable value that is stored as JSON. Give every field added later a default."""

    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())
