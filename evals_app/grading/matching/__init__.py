"""The one way in which checks compare text. They use `values` for a text, and `patterns` for a pattern.

Text that reads the same is the same: accents are composed, and typographic characters stand for plain ones.
A typographic character that a check itself names matches only itself.

A check says whether it `forbids` what it looks for. Where the author's meaning is in doubt, a check that
forbids finds more and a check that requires finds less, so that the doubt never makes a trial pass.
"""
