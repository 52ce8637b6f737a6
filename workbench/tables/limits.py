"""The largest table that a file may hold. A sweep has at most 100,000 rows."""

MAX_BYTES = 512 << 20
MAX_ROWS = 2**20  # as in a spreadsheet
MAX_COLUMNS = 1000
MAX_CELLS = 50_000_000
MAX_CHARACTERS = 2**24  # in a line, or in a cell of several


def most_rows(columns: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // columns)


def too_many_rows(columns: int) -> ValueError:
    return ValueError(f"a table of {columns:,} columns has at most {most_rows(columns):,} rows")


def too_long(line: int) -> ValueError:
    return ValueError(f"line {line}: a line or a cell has at most {MAX_CHARACTERS:,} characters")
