"""The model that hints, `tackroom init` and the shipped examples name. Change it before it is retired."""

EXAMPLE_MODEL = "openai/gpt-6-luna"
