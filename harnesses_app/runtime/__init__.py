"""The agent loop and what it needs. Plain Python: previews, sessions and trials all run this code."""
