"""Intervals and the regression test. Plain Python."""
