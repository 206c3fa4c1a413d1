"""The small real models. Tests never download them: `python -m tests.support.local_models` does.

Its arguments say which: `smallest` (a chat model), `examples` (the one that the examples name) and `embeddings`.
"""

import sys

import pytest

from evals_app.grading.similar import DEFAULT_MODEL

EMBEDDING_MODEL = DEFAULT_MODEL.removeprefix("local/")
EXAMPLES_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# The first that can be had is used, because a mirror of the hub may not hold them all.
CHAT_MODELS = {
    "smallest": ["HuggingFaceTB/SmolLM2-135M-Instruct", EXAMPLES_MODEL],
    "examples": [EXAMPLES_MODEL],
}


def local_model(kind):
    hub = pytest.importorskip("huggingface_hub")
    for name in CHAT_MODELS[kind]:
        if isinstance(hub.try_to_load_from_cache(name, "model.safetensors"), str):
            return f"local/{name}"
    pytest.skip(f"run `python -m tests.support.local_models {kind}` to download the model")


def require_embedding_model():
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache(EMBEDDING_MODEL, "onnx/model.onnx"), str):
        pytest.skip("run `python -m tests.support.local_models embeddings` to download the model")


def download_chat_model(kind):
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    from harnesses_app.runtime.providers.local import WEIGHT_FILES

    for name in CHAT_MODELS[kind]:
        try:
            return snapshot_download(name, allow_patterns=WEIGHT_FILES)
        except (HfHubHTTPError, LocalEntryNotFoundError) as error:
            sys.stderr.write(f"warning: {name} could not be downloaded: {error}\n")
    sys.exit(f'error: no "{kind}" model could be downloaded. Check that the hub can be reached.')


if __name__ == "__main__":
    from harnesses_app.runtime.providers.local_embeddings import downloaded

    for wanted in sys.argv[1:]:
        if wanted == "embeddings":
            downloaded(EMBEDDING_MODEL)
        else:
            download_chat_model(wanted)
