"""One trial, in memory: the agent's part, where it runs, and the verdict on it."""
