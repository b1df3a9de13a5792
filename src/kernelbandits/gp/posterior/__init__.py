"""All the linear algebra. `base.Posterior` is the interface, and `forms.choose_form` picks what implements it.

Symbols, throughout the package:

    f           the mean reward, with the prior GP(level, k)
    target      what a result says that f is at its point
    precision   one over the variance of that statement: weight/λ for a Gaussian likelihood
    τ²          the variance of the effect that the results of one block share
    N, r        the number of arms, and the rank of the kernel's matrix on them
    m           the number of points in an inducing set
    X, x        rows of features, as the kernel sees them: shape (n, d), and (1, d)
    S           a square root of a covariance, Σ = SᵀS
    gain        the information gain, ½ Σ ln(1 + σ² · precision) over the results
"""
