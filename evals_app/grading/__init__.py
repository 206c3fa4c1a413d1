"""Deciding whether an answer is good: assertions and the judge. Plain Python."""
