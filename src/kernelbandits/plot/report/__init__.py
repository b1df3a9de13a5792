"""A study as one self-contained HTML page."""

from kernelbandits.plot.report.page import render

__all__ = ["render"]
