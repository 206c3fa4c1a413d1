"""Reading an agent's work from its OpenTelemetry spans. Only `capture.py` needs the SDK."""
