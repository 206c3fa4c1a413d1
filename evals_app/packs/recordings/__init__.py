"""Writing a scenario from a chat, a trace or a trial."""
