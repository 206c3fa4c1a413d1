"""A comparison with a tolerance, whose two runs grow until `statistics/tolerance.py` has a verdict."""
