"""The providers of a config, each as a model with the parameters that promptfoo would send."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from evals_app.packs.promptfoo.source import DATA_SUFFIXES, Lost, Node
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json, quoted, strings_in
from harnesses_app.runtime.providers.choice import MAX_MODEL_NAME
from harnesses_app.runtime.providers.table import PROVIDERS, holds_secret

# The start of a provider's id, with Tackroom's provider and the protocol that promptfoo speaks to it.
_CHAT_PREFIXES = {
    "openai:chat:": ("openai", "chat"),
    "openai:responses:": ("openai", "responses"),
    "anthropic:messages:": ("anthropic", None),
    "azure:chat:": ("azure", "chat"),
    "azureopenai:chat:": ("azure", "chat"),
    "azure:responses:": ("azure", "responses"),
    "ollama:chat:": ("ollama", None),
    "huggingface:chat:": ("huggingface", None),
    "openrouter:": ("openrouter", None),
}
# Ids that give the model directly after the provider's name.
_SHORT_IDS = {
    "openai": re.compile(
        r"openai:((?:gpt-|chatgpt-|o\d)(?!.*(?:instruct|image|audio|realtime|tts|transcribe))[^:]+)"
    ),
    "anthropic": re.compile(r"anthropic:(claude-[^:]+)"),
    "gemini": re.compile(r"google:(gemini-(?!.*(?:image|tts|embedding))[^:]+)"),
}
_EMBEDDING_ID = re.compile(r"(openai|azure|ollama):embeddings?:(.+)")
_REASONING_MODEL = re.compile(r"(^|/)(ft:)?(o[134]|gpt-[5-9])")
_RESPONSES_BY_DEFAULT = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])|.*(-pro|codex)")
# Later Claude models refuse a temperature.
_CLAUDE_WITH_TEMPERATURE = re.compile(r"claude-(3|(opus|sonnet|haiku)-4(-[0156](-|$)|-20|$))")
_SENT_AS_THEY_ARE = (
    *(
        "temperature",
        "top_p",
        "top_k",
        "max_tokens",
        "max_completion_tokens",
        "seed",
        "stop",
        "stop_sequences",
    ),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "reasoning", "thinking", "verbosity"),
    *("response_format", "service_tier", "user", "metadata", "store"),
)
_RENAMED = {
    "max_output_tokens": "max_tokens",
    "maxOutputTokens": "max_tokens",
    "num_predict": "max_tokens",
    "topP": "top_p",
}
_WITHOUT_EFFECT = ("showThinking", "omitDefaults", "apiKeyRequired", "maxRetries", "stream")
DEFAULT_MAX_TOKENS = 1024


@dataclass
class Provider:
    at: Node
    id: str
    label: str = ""
    config: dict[str, Node] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)


@dataclass
class Settings:
    """The keys of an agent's entry that say which model it asks, and how."""

    fields: Json
    lost: list[str]

    @property
    def parses_answer(self) -> bool:
        """Whether promptfoo gives its checks the parsed answer, in place of the text."""
        response_format = self.fields.get("parameters", {}).get("response_format")
        return isinstance(response_format, dict) and response_format.get("type") == "json_schema"


def read_providers(written: Node) -> list[Provider]:
    providers = []
    for item in written.items():
        if not (item.names_file and item.written.endswith(DATA_SUFFIXES)):
            providers.append(read_provider(item))
            continue
        try:
            providers += map(read_provider, item.source.loaded(item).items())
        except Lost as loss:
            providers.append(Provider(item, "", lost=[str(loss)]))
    if not providers:
        raise written.refusal("there is no provider. Add one.")
    return providers


def read_provider(at: Node) -> Provider:
    if isinstance(at.written, str):
        return Provider(at, str(at.written))
    entries = at.entries("a provider")
    if "id" in entries:
        provider = Provider(at, entries["id"].text('"id"'))
    elif len(entries) == 1:
        ((name, options),) = entries.items()
        provider, entries = Provider(at, name), options.entries("a provider")
    else:
        raise at.refusal('a provider needs an "id".')
    for key, node in entries.items():
        if key == "label":
            provider.label = node.text('"label"')
        elif key == "config":
            try:
                provider.config = at.source.loaded(node).entries('"config"')
            except Lost as loss:
                provider.lost.append(str(loss))
        elif key == "env":
            provider.lost += read_environment(node)
        elif key == "delay":
            at.source.note(
                f'{node.where}: "delay" was left out. Tackroom slows down by itself when it is asked to.'
            )
        elif key != "id":
            provider.lost.append(
                f'{node.where}: the provider\'s "{key}" has no counterpart. '
                "Do without it, or call the model from your own agent."
            )
    return provider


def read_environment(written: Node) -> list[str]:
    """What is lost of an `env` mapping. Only its names are ever repeated."""
    lost = []
    for name, node in written.entries('"env"').items():
        if re.search("KEY|TOKEN|SECRET|PASSWORD", name.upper()):
            _leave_out_secret(node, f"Set {name} in the environment, or in .env.")
        else:
            lost.append(
                f"{node.where}: the variable {name} was not copied. Set it in the environment if Tackroom needs it."
            )
    return lost


def _leave_out_secret(node: Node, advice: str) -> None:
    for text in strings_in(node.value()):
        node.source.add_secret(text)
    node.source.note(f"{node.where}: the key was not copied. {advice}")


def chat_model(provider: Provider) -> tuple[str, str, str | None]:
    """Tackroom's provider, the model's name, and the protocol if the provider speaks several."""
    if _is_model_name(provider.id):
        for prefix, (kind, api) in _CHAT_PREFIXES.items():
            if provider.id.startswith(prefix) and provider.id != prefix:
                return kind, provider.id.removeprefix(prefix), api
        for kind, pattern in _SHORT_IDS.items():
            if match := pattern.fullmatch(provider.id):
                api = "responses" if _RESPONSES_BY_DEFAULT.match(match[1]) else "chat"
                return kind, match[1], api if kind == "openai" else None
    raise provider.at.lost(
        f'the provider {quoted(shown_id(provider))} has no counterpart. Give the agent a "model", or make it your '
        "own agent (docs/own-agents.md)."
    )


def _is_model_name(written: str) -> bool:
    return len(written) <= MAX_MODEL_NAME and is_printable(written) and "{{" not in written


def shown_id(provider: Provider) -> str:
    """An address or a command may hold a key, so only its start is shown."""
    if re.fullmatch(r"(file://)?[\w.:/-]*", provider.id) and "://" not in provider.id.removeprefix("file://"):
        return provider.id
    return re.split(r"\W", provider.id, maxsplit=1)[0]


def embedding_model(provider: Provider) -> str | None:
    match = _EMBEDDING_ID.fullmatch(provider.id)
    return f"{match[1]}/{match[2]}" if match and _is_model_name(provider.id) else None


def settings_of(provider: Provider, overrides: dict[str, Node]) -> Settings:
    """`overrides` are a prompt's own settings."""
    settings, config = Settings({}, list(provider.lost)), provider.config | overrides
    if not provider.id:
        return settings
    try:
        kind, model, api = chat_model(provider)
    except Lost as loss:
        settings.lost.append(str(loss))
        return settings
    settings.fields = {"type": kind, "model": model} | ({"api": api} if api else {})
    parameters: Json = {}
    for key, node in config.items():
        try:
            _read_setting(key, node, settings.fields, parameters)
        except Lost as loss:
            settings.lost.append(str(loss))
    omits_defaults = "omitDefaults" in config and config["omitDefaults"].value() is True
    if parameters := _as_promptfoo_sends(parameters, kind, model, omits_defaults=omits_defaults):
        settings.fields["parameters"] = {_RENAMED.get(key, key): value for key, value in parameters.items()}
    return settings


def _read_setting(key: str, node: Node, fields: Json, parameters: Json) -> None:
    key_variables = PROVIDERS[fields["type"]].key_variables
    if key == "apiKey":
        _leave_out_secret(node, f"Set {next(iter(key_variables), 'it')} in the environment, or in .env.")
    elif key in _WITHOUT_EFFECT or (key == "apiKeyEnvar" and node.written in key_variables):
        return
    elif key in ("apiBaseUrl", "apiHost"):
        address = node.text(f'"{key}"')
        fields["base_url"] = _checked_address(address if "://" in address else f"https://{address}", node)
    elif key in _SENT_AS_THEY_ARE or key in _RENAMED:
        value = node.source.loaded(node).value()
        if any("{{" in text or text.startswith("file://") for text in strings_in(value)):
            raise node.lost(f'"{key}" is filled in while promptfoo runs. Write its value under "parameters".')
        if key in ("response_format", "verbosity") and fields.get("api") == "responses":
            raise node.lost(
                f'the Responses API has "{key}" under "text". Write it that way under "parameters".'
            )
        parameters[key] = value
    elif key in ("tools", "functions", "tool_choice", "function_call", "mcp"):
        raise node.lost(
            f'"{key}" was not carried over. Give the scenarios stand-in tools (docs/agent-scenarios.md).'
        )
    else:
        raise node.lost(
            f'the setting "{key}" has no counterpart. If the model takes it, add it under "parameters".'
        )


def _checked_address(address: str, node: Node) -> str:
    try:
        has_query = bool(urlsplit(address).query)
    except ValueError:
        has_query = True
    if has_query or "{{" in address or holds_secret(address):
        raise node.lost(
            'the address may hold a key or a variable, so it was not copied. Give the agent a "base_url".'
        )
    return address


def _as_promptfoo_sends(parameters: Json, kind: str, model: str, *, omits_defaults: bool) -> Json:
    """promptfoo adds a temperature and a cap on tokens, and drops them for models that reason."""
    defaults: Json = {}
    if kind == "anthropic":
        is_thinking = "thinking" in parameters
        if _CLAUDE_WITH_TEMPERATURE.match(model) and not is_thinking and "top_p" not in parameters:
            defaults["temperature"] = 0
        if not is_thinking:
            defaults["max_tokens"] = DEFAULT_MAX_TOKENS
    elif kind in ("openai", "azure", "openrouter", "huggingface"):
        if _REASONING_MODEL.search(model):
            return {
                key: value for key, value in parameters.items() if key not in ("temperature", "max_tokens")
            }
        if not omits_defaults:
            defaults = {"temperature": 0, "max_tokens": DEFAULT_MAX_TOKENS}
        parameters = {key: value for key, value in parameters.items() if key != "max_completion_tokens"}
    return defaults | parameters
