"""A stored run: starting it, claiming and working its trials, and recording their results."""
