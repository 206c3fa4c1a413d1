"""Experiments: several setups, called arms, run on the same cases and ranked."""
