"""Pictures of a bandit. Each function draws on the Matplotlib axes it is given, or on new ones, and returns them."""

from kernelbandits.plot._figures import posterior, rewards, slices

__all__ = ["posterior", "rewards", "slices"]
