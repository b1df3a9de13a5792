"""From the posteriors of several metrics to beliefs about an expression of them. The metrics are independent.

A `gauges.Gauge` reads one metric in the user's units. `objective` makes an objective look like one more metric, so that
any policy can play by it, and `limits` says how likely a point is to be within the limits.
"""
