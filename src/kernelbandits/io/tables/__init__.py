"""Read and write users' tables, in the forms in which people save them."""

from .cells import MISSING, Cell
from .errors import TableError
from .numerals import Number
from .reader import read_table
from .table import Table
from .writer import write_table

__all__ = ["MISSING", "Cell", "Number", "Table", "TableError", "read_table", "write_table"]
