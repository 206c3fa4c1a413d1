"""`local/`: a Hugging Face model run in this process by mistralrs."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.runtime.messages import Message, ToolCall
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.chat import chat_messages, chat_tools
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.reasoning import split_reasoning
from harnesses_app.runtime.usage import Usage

# Small models often ramble until they are stopped. This is about 40 seconds of a slow CPU.
DEFAULT_MAX_TOKENS = 256
# Unquantised weights read a prompt about four times as fast on a CPU, but take four times the memory.
LARGEST_UNQUANTISED_BYTES = 1_200_000_000
PARAMETERS = (
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
    "stop_seqs",
    "enable_thinking",
    "reasoning_effort",
)
WEIGHT_FILES = ["*.json", "*.safetensors", "*.jinja"]


@dataclass(frozen=True)
class _Loaded:
    runner: Any
    takes_tools: bool
    # A runner serves one request at a time.
    busy: threading.Lock


def has_local_extra() -> bool:
    return bool(find_spec("mistralrs") and find_spec("huggingface_hub"))


def is_downloaded(name: str) -> bool:
    """Whether the model can be loaded without the network."""
    return _weights_on_disk(name) is not None


def check_local_model(choice: ModelChoice) -> None:
    if not has_local_extra():
        raise UserError(
            f'{choice.label} needs the "local" extra. In a Tackroom checkout, run: pip install ".[local]"'
        )
    for name in choice.parameters:
        if name not in PARAMETERS:
            raise UserError(f'Local models have no parameter "{name}". {suggest(name, PARAMETERS)}')


class LocalModel:
    def __init__(self, choice: ModelChoice, *unused: object) -> None:
        self.choice = choice
        self._loading: Future[_Loaded] | None = None

    async def prepare(self) -> None:
        await self._model()

    async def _model(self) -> _Loaded:
        self._loading = self._loading or in_daemon_thread(self._load)
        return await asyncio.shield(asyncio.wrap_future(self._loading))

    def _load(self) -> _Loaded:
        try:
            check_local_model(self.choice)
            with _one_load_at_a_time:
                return _load(self.choice.name)
        except Exception as error:  # The hub client and the native library raise many kinds.
            reason = clip(" ".join(str(error).split()), 300)
            message = f"could not load {self.choice.label}: {reason}"
            raise ProviderError("model_unavailable", message) from None

    async def send(self, request: ModelRequest, log: CallLog) -> ModelReply:
        model = await self._model()
        if request.tools and not model.takes_tools:
            log.warn(f"{self.choice.label} cannot call tools: its chat template leaves them out.")
        if any(message.images for message in request.messages):
            log.warn(f"{self.choice.label} cannot see images, so they were left out.")
            request = replace(request, messages=[replace(message, images=()) for message in request.messages])
        abandoned = threading.Event()
        loop = asyncio.get_running_loop()

        def on_text(text: str) -> None:
            if request.on_text and not abandoned.is_set():
                loop.call_soon_threadsafe(request.on_text, text)

        def generate() -> ModelReply:
            with model.busy:
                return self._generate(model, request, abandoned, on_text)

        try:
            return await asyncio.wrap_future(in_daemon_thread(generate))
        except (ValueError, TypeError, RuntimeError) as error:
            code = "context_too_large" if "sequence length" in str(error) else "provider_error"
            raise ProviderError(code, f"{self.choice.label} failed: {clip(str(error), 300)}") from None
        finally:
            abandoned.set()

    def _generate(
        self,
        model: _Loaded,
        request: ModelRequest,
        abandoned: threading.Event,
        on_text: Callable[[str], None],
    ) -> ModelReply:
        from mistralrs import ChatCompletionRequest

        parameters = {"max_tokens": DEFAULT_MAX_TOKENS} | self.choice.parameters
        options: Json = dict(parameters)
        if request.reply_schema:
            # Free whitespace would let a small model spend its whole budget on it.
            schema = request.reply_schema | {"x-guidance": {"whitespace_flexible": False}}
            options |= {"grammar": json.dumps(schema), "grammar_type": "json_schema"}
        if request.tools and model.takes_tools:
            options["tool_schemas"] = [json.dumps(tool) for tool in chat_tools(request)]
        messages = [m | {"content": m["content"] or ""} for m in chat_messages(request, self.choice.label)]
        written, finish, usage = "", None, Usage()
        calls: list[ToolCall] = []
        # Streaming is what lets a timeout stop the generation.
        asked = ChatCompletionRequest(model="default", messages=messages, stream=True, **options)
        if abandoned.is_set():
            raise RuntimeError("the generation stopped early")
        for chunk in model.runner.send_chat_completion_request(asked):
            if abandoned.is_set():
                break
            delta, finish = chunk.choices[0].delta, chunk.choices[0].finish_reason
            written += delta.content or ""
            for call in delta.tool_calls or ():
                calls.append(ToolCall.from_wire(call.id, call.function.name, call.function.arguments))
            if chunk.usage:
                usage = Usage(chunk.usage.prompt_tokens, output_tokens=chunk.usage.completion_tokens)
            on_text(written)
        if finish in (None, "error", "canceled"):
            raise RuntimeError("the generation stopped early")
        reasoning, text = split_reasoning(written)
        stop = Stop.TRUNCATED if finish == "length" else Stop.COMPLETE
        limit = f"max_tokens={parameters['max_tokens']}" if stop is Stop.TRUNCATED else ""
        return ModelReply(Message("agent", text, tuple(calls)), stop, usage, limit, reasoning, parameters)


_one_load_at_a_time = threading.Lock()


@cache
def _load(name: str) -> _Loaded:
    os.environ.setdefault("RUST_LOG", "error")
    from mistralrs import ModelDType, Runner, Which

    folder = _weights(name)
    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    if not size:
        raise ValueError("it has no *.safetensors weights")
    which: Any = Which.Plain(model_id=str(folder), dtype=ModelDType.F32)
    runner = Runner(
        which=which,
        in_situ_quant="Q8_0" if size > LARGEST_UNQUANTISED_BYTES else None,
        token_source="none",
    )
    templates = [*folder.glob("*.jinja"), *folder.glob("tokenizer_config.json")]
    return _Loaded(runner, any(b"tools" in file.read_bytes() for file in templates), threading.Lock())


def _weights(name: str) -> Path:
    if folder := _weights_on_disk(name):
        return folder
    from huggingface_hub import snapshot_download

    print(f"Downloading {name} from Hugging Face. This happens once.", file=sys.stderr, flush=True)
    return Path(snapshot_download(name, allow_patterns=WEIGHT_FILES))


def _weights_on_disk(name: str) -> Path | None:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:
        # It is not a valid id, which the download will say.
        return None
    if isinstance(config, str) and _is_whole(Path(config).parent):
        return Path(config).parent
    return None


def _is_whole(folder: Path) -> bool:
    """Whether a cached model has all of its weights and its tokenizer."""
    index = folder / "model.safetensors.index.json"
    weights = {"model.safetensors"}
    if index.exists():
        weights = set(json.loads(index.read_bytes())["weight_map"].values())
    return all((folder / name).exists() for name in {*weights, "tokenizer.json", "tokenizer_config.json"})
