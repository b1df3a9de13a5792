"""What may be said about the metrics, given their posteriors.

`predictive.Predictive` is the distribution of a metric, or of an expression of metrics, at some points and in the
user's units. Every answer is a function of it: see `recommendation`, `gap`, `lift`, `pareto` and `allocation`.
The metrics are taken to be independent.
"""
