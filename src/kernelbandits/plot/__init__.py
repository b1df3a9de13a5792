"""Pictures of a bandit. Each function draws on the Matplotlib axes it is given, or on new ones, and returns them."""

from typing import TYPE_CHECKING

import lazy_loader  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from kernelbandits.plot._figures import front, posterior, rewards, slices

__all__ = ["front", "posterior", "rewards", "slices"]

# The live page uses this package too, and has no need of Matplotlib.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"_figures": __all__})
