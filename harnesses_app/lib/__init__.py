"""General helpers for text, errors, ids and variables. They know nothing of agents, and import no Django."""
