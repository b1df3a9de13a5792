"""A study as one self-contained HTML page."""

from kernelbandits.reports.study.page import render

__all__ = ["render"]
