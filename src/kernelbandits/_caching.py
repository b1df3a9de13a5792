"""`functools.cached_property` without the lock that it had before Python 3.12.

That lock is shared by all the objects of a class, so one study's slow fit would hold up every other study's.
"""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Two threads that ask at once may both work the value out."""

        def __init__(self, function):
            super().__init__(function)
            self.lock = nullcontext()
