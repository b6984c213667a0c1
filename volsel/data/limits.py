"""How much input is taken. Each limit is checked before the memory that it guards is spent."""

from volsel.errors import DataError

GB = 10**9
LARGEST_FILE = 200 * GB  # packed or unpacked. Only intraday files, which stream, may come near it
LARGEST_TABLE = 4 * GB  # of one that is held in memory
LARGEST_WORKBOOK = 1 * GB  # unpacked
MOST_FILES = 100_000
MOST_COLUMNS = 50_000
MOST_SYMBOLS = 50_000
MOST_ROWS = 40_000_000  # of a daily table, with a row for each symbol and date
MOST_CELLS = 400_000_000  # of a daily table, in the columns that are read
MOST_WORKSHEET_CELLS = 50_000_000  # filled or not
LONGEST_LINE = 4_000_000  # characters
LONGEST_GAP = 1_100_000  # lines with no data. A spreadsheet may save all its 1,048,576 rows


def check_size(origin: str, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"{origin}: larger than the limit of {limit / GB:g} GB for {what}. Split it up.")


def check_count(origin: str, count: int, limit: int, what: str, advice: str = "Split it up.") -> None:
    if count > limit:
        raise DataError(f"{origin}: holds more than the limit of {limit:,} {what}. {advice}")


def check_columns(origin: str, count: int) -> None:
    check_count(origin, count, MOST_COLUMNS, "columns", "Give a row for each symbol and date.")
