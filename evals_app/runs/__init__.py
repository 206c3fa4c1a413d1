"""A stored run: starting it, claiming and working its trials, and storing their results."""
