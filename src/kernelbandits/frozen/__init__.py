"""A policy that has left its study: its file, its choices, and a client that keeps a copy fresh.

All that this package imports needs only NumPy. docs/policy-format.md specifies the file and the arithmetic, and every
later release must make the same choices from it.
"""
