"""The small real models. Tests never download them: `python -m tests.support.local_models 135M embeddings` does."""

import sys

import pytest

from evals_app.grading.similar import DEFAULT_MODEL

EMBEDDING_MODEL = DEFAULT_MODEL.removeprefix("local/")


def name(size):
    return f"HuggingFaceTB/SmolLM2-{size}-Instruct"


def local_model(size):
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache(name(size), "model.safetensors"), str):
        pytest.skip(f"run `python -m tests.support.local_models {size}` to download the model")
    return f"local/{name(size)}"


def require_embedding_model():
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache(EMBEDDING_MODEL, "onnx/model.onnx"), str):
        pytest.skip("run `python -m tests.support.local_models embeddings` to download the model")


if __name__ == "__main__":
    from huggingface_hub import snapshot_download

    from harnesses_app.runtime.providers.local import WEIGHT_FILES
    from harnesses_app.runtime.providers.local_embeddings import downloaded

    for wanted in sys.argv[1:]:
        if wanted == "embeddings":
            downloaded(EMBEDDING_MODEL)
        else:
            snapshot_download(name(wanted), allow_patterns=WEIGHT_FILES)
