"""`local/` embeddings: finding a model's files, and using it without holding up the event loop."""

import asyncio
import os
import re
import sys
import threading
from concurrent.futures import Future
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import clip
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.choice import EmbeddingChoice
from harnesses_app.runtime.providers.embeddings import Embedding

if TYPE_CHECKING:
    from harnesses_app.runtime.providers.onnx_encoder import OnnxEncoder

LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
WEIGHTS = ("onnx/model.onnx", "model.onnx")
SETTINGS_FILES = ["*.json"]
# Weights of over 2 GB are kept in a second file, whose name starts with that of the first.
WEIGHT_FILES = [f"{name}*" for name in WEIGHTS]
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")

_one_load_at_a_time = threading.Lock()


def check_local_embedding_model(choice: EmbeddingChoice) -> None:
    if not all(map(find_spec, LIBRARIES)):
        raise UserError(
            f'{choice.label} needs the "local" extra. In a Tackroom checkout, run: pip install ".[local]". '
            'Or give the check a provider\'s model, such as "model: openai/text-embedding-3-small".'
        )
    if not _HUB_ID.fullmatch(choice.name) and not _folder(choice.name).is_dir():
        raise UserError(
            f'"{choice.name}" is neither a folder nor a Hugging Face id. Correct the name {choice.label}.'
        )
    if choice.parameters:
        raise UserError(
            f"{choice.label} is registered with parameters, which local embeddings do not take. Remove them."
        )


class LocalEmbeddings:
    def __init__(self, choice: EmbeddingChoice, *unused: object) -> None:
        self._choice = choice
        self._loading: Future[OnnxEncoder] | None = None

    async def prepare(self) -> None:
        await self._encoder()

    async def send(self, text: str) -> Embedding:
        encoder = await self._encoder()
        try:
            return await asyncio.wrap_future(in_daemon_thread(lambda: encoder.embed(text)))
        except ProviderError as error:
            raise ProviderError(error.code, f"{self._choice.label} {error}") from None
        except Exception as error:  # The native libraries' errors have no narrower base class.
            raise ProviderError("provider_error", f"{self._choice.label} failed: {_reason(error)}") from None

    async def _encoder(self) -> "OnnxEncoder":
        self._loading = self._loading or in_daemon_thread(self._load)
        return await asyncio.shield(asyncio.wrap_future(self._loading))

    def _load(self) -> "OnnxEncoder":
        try:
            check_local_embedding_model(self._choice)
            with _one_load_at_a_time:
                return _load(self._choice.name)
        except Exception as error:  # The hub client and the native libraries raise many kinds.
            message = f"could not load {self._choice.label}: {_reason(error)}"
            raise ProviderError("model_unavailable", message) from None


def _reason(error: Exception) -> str:
    return clip(" ".join(str(error).split()), 300)


@cache
def _load(name: str) -> "OnnxEncoder":
    # ONNX Runtime reports to its makers unless this is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from harnesses_app.runtime.providers.onnx_encoder import OnnxEncoder

    folder = _folder(name)
    if not folder.is_dir():
        folder = downloaded(name)
    weights = _weights_in(folder)
    if weights is None:
        raise ValueError(f"it has no {' or '.join(WEIGHTS)}. Choose a model that has ONNX weights")
    return OnnxEncoder(folder, weights)


def _folder(name: str) -> Path:
    return Path(os.path.expanduser(name))


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)


def downloaded(name: str) -> Path:
    """The model's folder in the Hugging Face cache. One that is there already is used without the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, "tokenizer.json")
    if isinstance(tokenizer, str) and _is_whole(Path(tokenizer).parent):
        return Path(tokenizer).parent
    print(f"Downloading {name} from Hugging Face. This happens once.", file=sys.stderr, flush=True)
    # The settings come first, so that a model that has its weights cannot lack its way of pooling.
    snapshot_download(name, allow_patterns=SETTINGS_FILES)
    return Path(snapshot_download(name, allow_patterns=SETTINGS_FILES + WEIGHT_FILES))


def _is_whole(folder: Path) -> bool:
    weights = _weights_in(folder)
    if weights is None:
        return False
    # A file this small holds only the graph, and the weights are in the second file.
    is_only_graph = weights.stat().st_size < 5_000_000
    return not is_only_graph or any(weights.parent.glob(f"{weights.name}?*"))
