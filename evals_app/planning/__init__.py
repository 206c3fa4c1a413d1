"""From packs and options to a frozen plan. Nothing here calls a model or stores a run."""
