"""The providers that are known by name, and how the environment configures them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit, urlunsplit

from harnesses_app.lib.environment import notes_on_hidden, positive_number, variable
from harnesses_app.lib.errors import UserError

# Imported on first use: a command pays only for the protocol that it speaks.
PROTOCOLS = {
    "chat": "harnesses_app.runtime.providers.chat:ChatCompletions",
    "responses": "harnesses_app.runtime.providers.responses:Responses",
    "anthropic": "harnesses_app.runtime.providers.anthropic:AnthropicMessages",
    "local": "harnesses_app.runtime.providers.local:LocalModel",
    "deterministic": "harnesses_app.runtime.providers.function_agent:FunctionAgent",
    "http": "harnesses_app.runtime.providers.http_agent:HttpAgent",
}
_HOSTED_EMBEDDINGS = "harnesses_app.runtime.providers.hosted_embeddings:HostedEmbeddings"
# How a provider that speaks each protocol is asked for embeddings.
EMBEDDING_PROTOCOLS = {
    "chat": _HOSTED_EMBEDDINGS,
    "responses": _HOSTED_EMBEDDINGS,
    "local": "harnesses_app.runtime.providers.local_embeddings:LocalEmbeddings",
}
# Responses for OpenAI itself and Azure's /openai/v1, Chat Completions for any other address.
BY_ADDRESS = "openai"
# The Responses API refuses these, so an Azure model that sets one stays on Chat Completions.
CHAT_ONLY_PARAMETERS = frozenset(
    (
        "frequency_penalty",
        "logit_bias",
        "logprobs",
        "n",
        "presence_penalty",
        "response_format",
        "seed",
        "stop",
    )
)


@dataclass(frozen=True)
class Provider:
    name: str
    protocol: str = "chat"
    default_url: str | None = None
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    needs_key: bool = False
    concurrency: int | None = None
    # The provider's id in genai-prices.
    price_list: str | None = None
    # Its model names look like `owner/model`, so a slash need not mean another provider.
    slashed_names: bool = False
    # Decrypts a key that the operator stored.
    stored_key: Callable[[], str] | None = None

    @property
    def variable_prefix(self) -> str:
        """How the names of Tackroom's own variables for this provider start."""
        return "TACKROOM_" + re.sub(r"\W", "_", self.name).upper()


PROVIDERS: Mapping[str, Provider] = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            BY_ADDRESS,
            "https://api.openai.com/v1",
            ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
            ("OPENAI_API_KEY",),
            needs_key=True,
            price_list="openai",
        ),
        Provider(
            "anthropic",
            "anthropic",
            "https://api.anthropic.com",
            ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
            ("ANTHROPIC_API_KEY",),
            needs_key=True,
            price_list="anthropic",
        ),
        Provider(
            "huggingface",
            default_url="https://router.huggingface.co/v1",
            url_variables=("HUGGINGFACE_API_BASE",),
            key_variables=("HF_TOKEN", "HUGGINGFACE_API_KEY"),
            needs_key=True,
            slashed_names=True,
        ),
        # Ollama serves one request at a time by default, and a queued request would only time out.
        Provider(
            "ollama",
            default_url="http://127.0.0.1:11434",
            url_variables=("OLLAMA_HOST", "OLLAMA_API_BASE"),
            concurrency=1,
            slashed_names=True,
        ),
        Provider(
            "vllm",
            url_variables=("VLLM_BASE_URL",),
            key_variables=("VLLM_API_KEY", "OPENAI_API_KEY"),
            slashed_names=True,
        ),
        Provider(
            "jetstream",
            url_variables=("JETSTREAM_BASE_URL",),
            key_variables=("JETSTREAM_API_KEY", "OPENAI_API_KEY"),
            slashed_names=True,
        ),
        Provider(
            "azure",
            BY_ADDRESS,
            url_variables=("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
            key_variables=("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
            needs_key=True,
            price_list="azure",
        ),
        Provider(
            "openrouter",
            default_url="https://openrouter.ai/api/v1",
            url_variables=("OPENROUTER_API_BASE",),
            key_variables=("OPENROUTER_API_KEY",),
            needs_key=True,
            price_list="openrouter",
            slashed_names=True,
        ),
        Provider(
            "gemini",
            default_url="https://generativelanguage.googleapis.com/v1beta/openai",
            url_variables=("GEMINI_API_BASE",),
            key_variables=("GEMINI_API_KEY",),
            needs_key=True,
            price_list="google",
        ),
        Provider("local", "local", concurrency=1, slashed_names=True),
    )
}


@dataclass(frozen=True)
class Endpoint:
    """A provider with the URL, key, protocol and concurrency limit that this process uses for it."""

    provider: Provider
    protocol: str
    url: str
    concurrency: int | None
    key: str | None = field(repr=False)

    @property
    def is_openai_itself(self) -> bool:
        return _is_openai(self.url)

    @property
    def missing_credentials(self) -> str | None:
        """A message that says which variable to set if a needed key is missing, or None."""
        provider = self.provider
        if self.key or not provider.needs_key:
            return None
        # A compatible server behind `openai/` often has no key at all.
        if provider.key_variables == ("OPENAI_API_KEY",) and not self.is_openai_itself:
            return None
        message = f"no credentials for {provider.name}: set {' or '.join(provider.key_variables)}"
        return ". ".join([message, *notes_on_hidden(provider.key_variables)])

    @property
    def key_origin(self) -> list[str]:
        """Sentences that say where the key came from, for when it is refused."""
        provider = self.provider
        if provider.stored_key:
            return ["The key is the one stored with the provider."]
        if not provider.key_variables:
            return []
        used = next(filter(variable, provider.key_variables), None)
        origin = (
            f"The key came from {used}." if used else f"No key was sent: set {provider.key_variables[0]}."
        )
        return [origin, *notes_on_hidden([*provider.key_variables, *provider.url_variables])]


def locate(
    provider: Provider, base_url: str | None = None, api: str | None = None, parameters: Collection[str] = ()
) -> Endpoint:
    """Work out a provider's endpoint from the arguments, the environment and its defaults, in that order."""
    prefix = provider.variable_prefix
    if provider.protocol == "local":
        return Endpoint(provider, "local", "", provider.concurrency, None)
    address = base_url or variable(*provider.url_variables) or provider.default_url
    if not address:
        fix = f"Set {provider.url_variables[0]}, or base_url in the agent's catalog entry."
        raise UserError(f"The provider {provider.name} has no address. {fix}")
    url = _api_root(address, provider)
    key = provider.stored_key() if provider.stored_key else variable(*provider.key_variables)
    if key and not (key.isascii() and key.isprintable()):
        raise UserError(
            f"The key for {provider.name} holds a line break or a non-ASCII character. Set it again."
        )
    protocol = provider.protocol
    if protocol != "anthropic":
        protocol = (api or variable(f"{prefix}_API") or protocol).lower()
        if protocol == BY_ADDRESS:
            suits_azure = _is_azure_v1(provider, url) and CHAT_ONLY_PARAMETERS.isdisjoint(parameters)
            protocol = "responses" if _is_openai(url) or suits_azure else "chat"
        if protocol not in ("chat", "responses"):
            raise UserError(f'{prefix}_API is "{protocol}". Set it to chat or responses.')
    concurrency = positive_number(f"{prefix}_CONCURRENCY") or provider.concurrency
    return Endpoint(provider, protocol, url, concurrency, key)


def holds_secret(address: str) -> bool:
    """Whether a URL seems to hold a password or key, and so must not be stored."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
    except ValueError:
        return False
    return "@" in parts.netloc or any(word in parts.query.lower() for word in ("key=", "token=", "secret="))


def _is_openai(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith("api.openai.com")


def _is_azure_v1(provider: Provider, url: str) -> bool:
    parts = urlsplit(url)
    is_azure = provider.name == "azure" or ".azure." in (parts.hostname or "")
    return is_azure and parts.path.endswith("/openai/v1")


def _api_root(address: str, provider: Provider) -> str:
    """Complete an address as people write it, such as "localhost:8000", to the root URL of the API."""
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        port = parts.port
    except ValueError:
        parts, port = urlsplit(""), None
    if parts.scheme not in ("http", "https") or not parts.hostname or " " in parts.netloc:
        where = " or ".join(provider.url_variables) or "its base URL"
        raise UserError(f"The address of {provider.name} is not an http or https URL. Check {where}.")
    host, path = parts.netloc, parts.path.rstrip("/")
    if provider.name == "ollama" and "://" not in address and port is None:
        host += ":11434"
    if provider.name == "azure" and not path:
        path = "/openai"
    if not re.search(r"/v\d+[a-z\d]*(/|$)|/deployments/", path):
        path += "/v1"
    return urlunsplit((parts.scheme, host, path, parts.query, ""))
