"""Logs of decisions that may be too long for a study, and the same view of a study's own results."""
