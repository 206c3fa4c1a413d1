"""Running a sentence embedding model with ONNX Runtime, which needs no PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import Tokenizer

from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.embeddings import Embedding
from harnesses_app.runtime.usage import Usage

# The output that is one vector for the text, and the outputs that are one for each token.
POOLED_OUTPUT = "sentence_embedding"
TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
# The ways to make one vector out of those of the tokens, by their names in sentence-transformers.
POOLINGS = {
    "mean": lambda vectors: vectors.mean(axis=0),
    "cls": lambda vectors: vectors[0],
    "max": lambda vectors: vectors.max(axis=0),
    "lasttoken": lambda vectors: vectors[-1],
}
WINDOW_SETTINGS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}
# All unknown words become the same token, so two unrelated texts in an unknown script would seem identical.
LEAST_KNOWN_SHARE = 0.8
_LOG_ONLY_FATAL_ERRORS = 4


class OnnxEncoder:
    """A loaded model. Several threads may use it at once."""

    def __init__(self, folder: Path, weights: Path) -> None:
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        self._window = _window(folder)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
        # Idle threads would otherwise keep the cores busy while the trials need them.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._output = _output({each.name for each in self._session.get_outputs()})
        self._pool = None if self._output == POOLED_OUTPUT else POOLINGS[_pooling(folder)]

    def embed(self, text: str) -> Embedding:
        """Raises ProviderError, with a message that follows the model's name, if it cannot read all of the text."""
        encoding = self._tokenizer.encode(text, encode_special_tokens=True, padding=None, truncation=None)
        count = len(encoding)
        if count > self._window:
            message = f"reads at most {self._window:,} tokens, and the text has {count:,}"
            raise ProviderError("context_too_large", message)
        known = self._tokenizer.decode(encoding)
        if not known.strip() or _letters(known) < LEAST_KNOWN_SHARE * _letters(text):
            raise ProviderError(
                "unknown_text", "does not know the script or the symbols that it is written in"
            )
        rows = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
            "position_ids": list(range(count)),
        }
        inputs = {name: np.array([row], dtype=np.int64) for name, row in rows.items() if name in self._inputs}
        (batch,) = self._session.run([self._output], inputs)
        vector = self._pool(batch[0]) if self._pool else batch[0]
        return Embedding(vector.tolist(), Usage(count))


def _letters(text: str) -> int:
    return sum(character.isalnum() for character in text)


def _settings(folder: Path, name: str) -> Any:
    file = folder / name
    return json.loads(file.read_bytes()) if file.exists() else {}


def _window(folder: Path) -> int:
    """The most tokens that the model reads, which is the smallest of the limits in its files."""
    limits = [_settings(folder, name).get(key) for name, key in WINDOW_SETTINGS.items()]
    if not any(limits):
        raise ValueError("its files do not say how many tokens it reads. Add its config.json")
    return int(min(filter(None, limits)))


def _output(names: set[str]) -> str:
    for name in (POOLED_OUTPUT, *TOKEN_OUTPUTS):
        if name in names:
            return name
    raise ValueError("it is not an embedding model. Choose one that is made for sentence similarity")


def _pooling(folder: Path) -> str:
    """The name of the model's way of pooling. It is the mean, unless its files say otherwise."""
    for module in _settings(folder, "modules.json"):
        if not module["type"].endswith(("Transformer", "Pooling", "Normalize")):
            raise ValueError(f"its ONNX weights leave out its {module['type']} layer. Choose another model")
    settings = _settings(folder, "1_Pooling/config.json")
    if "pooling_mode" in settings:
        modes = [str(settings["pooling_mode"])]
    else:
        # Older files have a switch for each way, such as `pooling_mode_cls_token`.
        modes = [key.split("_")[2] for key, is_on in settings.items() if is_on and "pooling_mode_" in key]
    mode = " and ".join(modes) or "mean"
    if mode not in POOLINGS:
        raise ValueError(f"it pools by {mode}, which Tackroom cannot do. Choose another model")
    return mode
