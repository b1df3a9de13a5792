"""What has happened in a study: typed events, and `ledger.Ledger`, the state that they add up to.

An *action* is a distinct choice of the parameters. A *point*, here, is an action in a context, and has an id.
A *result* is a reward with its weight, and belongs to one metric. A *block* is a day, a plate or the like, whose
results share an effect. Rewards are signed so that more is better.
"""
