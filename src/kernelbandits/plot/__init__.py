"""Pictures of a bandit. Each function draws on the Matplotlib axes it is given, or on new ones, and returns them."""

from kernelbandits.plot._figures import front, posterior, rewards, slices

__all__ = ["front", "posterior", "rewards", "slices"]
