"""Drafts of a rubric: trying one on labelled answers, and saving it to the pack."""
