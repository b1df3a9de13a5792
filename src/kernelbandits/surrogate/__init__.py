"""Keeps a posterior in step with the ledger. `surrogate.Surrogate` is the way in, and there is one for each metric.

What an ask sees is a function of the events alone: a fit, a build at an *anchor*, then the later results one by one.
So a reopened study goes on bit for bit as a straight run would, and reading never changes a later choice.
"""
