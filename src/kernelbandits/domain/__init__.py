"""Where one ask may choose, and how a score is maximised there.

A `region.Region` is the space less whatever is unavailable, retired, used up or failing. A `base.Domain` maximises a
score over a region: `Listed` scores every arm, and `search.Search` looks among too many to score.
"""
