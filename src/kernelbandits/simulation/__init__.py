"""Policies played in environments: one run, a comparison of many, and sweeps from a file."""
