"""Asking a model to split a goal among the agents, with hints about those that have been failing."""
