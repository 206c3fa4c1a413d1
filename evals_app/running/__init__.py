"""Planning a run, working its trials under a lease, and storing what came of them."""
