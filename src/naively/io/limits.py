"""Bounds on what a file may hold, far above real use, so that a broken or hostile one fails early."""

from naively.errors import DataError

MEGABYTE = 1 << 20

RECORD_BYTES = 64 * MEGABYTE
COLUMNS = 100_000
ARFF_ATTRIBUTES = 1_000_000
SPARSE_COLUMNS = 20_000_000
JSON_DEPTH = 32
XLSX_INFLATION = 200
XLSX_STRING_BYTES = 512 * MEGABYTE

CHUNK_CELLS = 2_000_000
"""The most cells that are filled in at a time, where a format leaves out the empty ones."""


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


# The limits below are ratios: a small file may not stand for a huge table, but a large one may.


def check_sparse_width(columns: int, classes: int, pairs: int, where: str) -> None:
    """A model holds numbers for every column and class, whether or not the column is used."""
    if columns * (classes + 2) > 6_000_000 + 100 * pairs:
        raise DataError(
            f"{where} has only {pairs:,} index:value pairs, but its highest index calls for {columns:,} "
            f"columns in each of {classes:,} classes.\nNumber the features from 1 without gaps."
        )


def check_json_keys(columns: int, records: int, keys: int, where: str) -> None:
    if columns > 250 and columns * records > 4_500_000 + 250 * keys:
        raise DataError(
            f"{where} has {columns:,} different keys in {records:,} records, which would make a table of "
            "almost nothing but empty cells.\nWrite ids and words as values rather than as keys, or save "
            "sparse data as svmlight."
        )


def check_sheet_area(rows: int, columns: int, cells: int, where: str) -> None:
    """A sheet is held as the whole rectangle around its cells, at 32 bytes a cell."""
    if rows * columns > 10_000_000 + 10 * cells:
        raise DataError(
            f"{where} has {cells:,} cells spread over {rows:,} rows and {columns:,} columns.\n"
            "Delete the stray cells far from the table: Ctrl+End goes to the last."
        )


def check_expansion(text_bytes: int, cells: int, file_bytes: int, where: str) -> None:
    """A dictionary or a shared string stores a repeated cell once, but each row would be read in full."""
    if text_bytes > max(32 * MEGABYTE, 256 * cells, 1000 * file_bytes):
        raise DataError(
            f"{where} unpacks to at least {text_bytes // MEGABYTE:,} MB, over 1,000 times its size, "
            "because it repeats very long cells.\nLeave out that column, or put a short code in its place."
        )


def check_workbook_part(part: str, unpacked: int, packed: int, where: str) -> None:
    swollen = unpacked > max(32 * MEGABYTE, XLSX_INFLATION * packed)
    if swollen or ("sharedStrings" in part and unpacked > XLSX_STRING_BYTES):
        raise DataError(
            f"{where} unpacks to {unpacked // MEGABYTE:,} MB, beyond the limit of {XLSX_INFLATION} times its "
            f"size and {XLSX_STRING_BYTES // MEGABYTE} MB of strings.\nIf it is sound, save the sheet as CSV."
        )
