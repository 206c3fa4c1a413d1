"""The small real models. Tests never download them: `python -m tests.support.local_models 135M` does."""

import sys

import pytest


def name(size):
    return f"HuggingFaceTB/SmolLM2-{size}-Instruct"


def local_model(size):
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache(name(size), "model.safetensors"), str):
        pytest.skip(f"run `python -m tests.support.local_models {size}` to download the model")
    return f"local/{name(size)}"


if __name__ == "__main__":
    from huggingface_hub import snapshot_download

    from harnesses_app.runtime.providers.local import WEIGHT_FILES

    for wanted in sys.argv[1:]:
        snapshot_download(name(wanted), allow_patterns=WEIGHT_FILES)
