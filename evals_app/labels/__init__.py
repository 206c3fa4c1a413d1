"""People's labels on answers, and the random sample of a run that they review."""
