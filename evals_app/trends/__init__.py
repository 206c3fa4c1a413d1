"""What is known over many runs: each case's totals, what needs attention, and each pack's history."""
