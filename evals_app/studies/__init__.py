"""Comparisons and explanations: questions that take rounds of runs to answer."""
