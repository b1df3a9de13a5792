"""How results bear on the Gaussian process. `base.Likelihood` is the protocol."""
