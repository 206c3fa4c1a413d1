"""The models that a config names for judging and for embeddings."""

from evals_app.packs.promptfoo.providers import (
    Provider,
    chat_model,
    embedding_model,
    read_provider,
    settings_of,
)
from evals_app.packs.promptfoo.source import DATA_SUFFIXES, Lost, Node
from evals_app.packs.promptfoo.written_checks import WrittenCheck

DEFAULT_EMBEDDING_MODEL = "openai/text-embedding-3-large"
_PURPOSES = {"text", "embedding", "classification", "moderation"}


def _named(check: WrittenCheck, purpose: str) -> Provider | None:
    """A grader is one provider, or a mapping with one for each purpose."""
    node: Node | None = check.entries.get("provider") or check.options.get("provider")
    if node and node.names_file and node.written.endswith(DATA_SUFFIXES):
        node = node.source.loaded(node)
    if node and isinstance(node.written, dict) and node.written.keys() <= _PURPOSES:
        node = node.entries('"provider"').get(purpose)
    return read_provider(node) if node else None


def judge_of(check: WrittenCheck) -> str | None:
    provider = _named(check, "text")
    if provider is None or embedding_model(provider):
        check.at.source.note(
            "The config names no judge for some checks, so the agent's own model judges them. "
            "Choose another with --judge-model."
        )
        return None
    try:
        kind, model, _ = chat_model(provider)
    except Lost:
        raise provider.at.lost(
            'this judge has no counterpart. Write its checks under "optional_eval", with a "model".'
        ) from None
    settings = settings_of(provider, {})
    if settings.lost or "base_url" in settings.fields:
        raise provider.at.lost(
            "this judge has an address or settings of its own. Register it with `tackroom providers add`, "
            'and write its checks under "optional_eval".'
        )
    if provider.config.keys() - {"apiKey"}:
        check.at.source.note(
            f"{provider.at.where}: the judge's settings were left out. Give them with --judge-param."
        )
    return f"{kind}/{model}"


def embedding_model_of(check: WrittenCheck) -> str:
    provider = _named(check, "embedding")
    if provider is None:
        return DEFAULT_EMBEDDING_MODEL
    model = embedding_model(provider)
    is_only_the_judge = (
        "provider" not in check.entries and "embed" not in provider.id and "similarity" not in provider.id
    )
    if model is None and is_only_the_judge:
        return DEFAULT_EMBEDDING_MODEL
    if model is None or provider.config or provider.lost:
        raise check.lost(
            'uses an embedding model that has no counterpart. Write it as "similar", with a "model".'
        )
    return model
