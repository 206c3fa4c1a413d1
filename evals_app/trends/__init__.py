"""What is known over many runs: each case's totals, and each pack's history."""
