"""The Gaussian process of one metric. A `surrogate.Surrogate` is the way in, and follows a `dataset.Dataset`.

What an ask sees is a function of the events alone: a fit, a build at an *anchor*, then the later results one by one.
So a reopened study goes on bit for bit as a straight run would, and reading never changes a later choice.
"""
