"""Objectives and constraints, from text to numbers. The text is data: it is parsed here, and never run as Python.

`syntax` makes a tree, `checking` holds it against a study's names, and `evaluating` and `intervals` work it out for
many points at once. `expression` puts them together.
"""
