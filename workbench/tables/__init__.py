"""Tables of rows: their columns, CSV files, printing and comparison."""

from workbench.tables.columns import Row, Status, axes_of, to_table
from workbench.tables.csv_files import csv_text, read_csv, to_csv

__all__ = ["Row", "Status", "axes_of", "csv_text", "read_csv", "to_csv", "to_table"]
