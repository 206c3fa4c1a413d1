"""All that is checked and frozen before a run starts. Nothing here calls a model or stores a run."""
