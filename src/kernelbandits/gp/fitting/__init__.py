"""Learning what a model leaves out. `fit.fit` is the way in, and gives a `fitted.FittedModel`.

θ is the vector of the logarithms of the free parameters. *Standardised* rewards have a centre of 0 and a size of 1.
"""
