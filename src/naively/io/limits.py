"""Bounds on what a file may hold, far above real use, so that a broken or hostile one fails early."""

from naively.errors import DataError

MEGABYTE = 1 << 20

RECORD_BYTES = 64 * MEGABYTE
COLUMNS = 100_000
ARFF_ATTRIBUTES = 1_000_000
SPARSE_COLUMNS = 20_000_000
JSON_DEPTH = 32
XLSX_INFLATION = 200
XLSX_ELEMENT_BYTES = 16 * MEGABYTE
XLSX_STRING_BYTES = 512 * MEGABYTE


def record_too_long(where: str) -> DataError:
    return DataError(
        f"{where}: this row is longer than {RECORD_BYTES // MEGABYTE} MB, the most that a row or a cell "
        "may hold.\nLook for a quote that is never closed, or check --format and --encoding."
    )


def check_columns(count: int, where: str, most: int = COLUMNS) -> None:
    if count > most:
        raise DataError(
            f"{where} has more than {most:,} columns, the most that a table may have.\n"
            "Check --separator, or save wide data as svmlight."
        )
