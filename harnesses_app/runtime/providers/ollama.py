"""Warning about the parameters that Ollama reads only on its own API, and not on `/v1`."""

from harnesses_app.lib.text import Json

_IN_A_MODELFILE = "Set it in the model's Modelfile"
_FIX_BY_PARAMETER = {
    "num_ctx": f"{_IN_A_MODELFILE}, or start Ollama with OLLAMA_CONTEXT_LENGTH",
    "num_predict": "Use max_tokens",
    "options": "Set them in the model's Modelfile",
    "min_p": _IN_A_MODELFILE,
    "num_keep": _IN_A_MODELFILE,
    "repeat_last_n": _IN_A_MODELFILE,
    "repeat_penalty": _IN_A_MODELFILE,
    "top_k": _IN_A_MODELFILE,
    "typical_p": _IN_A_MODELFILE,
}


def ignored_parameter_warnings(parameters: Json) -> list[str]:
    return [
        f"Ollama's /v1 API ignores the parameter {name}. {fix}."
        for name, fix in _FIX_BY_PARAMETER.items()
        if name in parameters
    ]
