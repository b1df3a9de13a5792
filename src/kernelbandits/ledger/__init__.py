"""What has happened in a study: typed events, and `ledger.Ledger`, the state that they add up to.

An *action* is a distinct choice of the parameters. A *point*, here, is an action in a context, and has an id.
A *result* is a reward with its weight, and belongs to one metric. Rewards are signed so that more is better.
"""
