"""`run --reuse`: taking an earlier run's answers and verdicts, where asking again would ask just the same."""
