"""Infer, for one file, the decimal mark and the date format of the columns whose type is known."""

from dataclasses import replace

import polars as pl

from naively.data.cell_parser import ISO, WrittenNumber, split_number
from naively.data.keys import listed
from naively.errors import DataError, quoted
from naively.io.converters import Parsing, trimmed, without_missing
from naively.io.dates import best_formats, day_first, parse_dates, parse_or_iso, swapped, year_first_rival
from naively.io.options import WARNING
from naively.io.table import FileTable, RawCells

_POINTS = "points as decimal marks, not between thousands (--decimal)"
_ENOUGH_PROOF = 0.2
"""Three dates in five have a day above 12. Far fewer are slips, and no proof of another order."""


def settle(table: FileTable, sample: RawCells, parsings: dict[str, Parsing]) -> dict[str, Parsing]:
    """`parsings` with their notation filled in. Cells that could be read two ways are an error."""
    texts = {
        name: sample.column(name)
        for name, parsing in parsings.items()
        if parsing.type in ("number", "date", "datetime") and name not in table.declared
    }
    numbers, dates = {}, {}
    for name, cells in texts.items():
        if cells.dtype == pl.String and parsings[name].type == "number":
            numbers[name] = cells
        elif cells.dtype == pl.String:
            dates[name] = without_missing(trimmed(cells), parsings[name].missing)
    return parsings | _numbers(table, sample, numbers, parsings) | _dates(table, sample, dates, parsings)


def of_weights(table: FileTable, sample: RawCells, name: str, settled: dict[str, Parsing]) -> Parsing:
    """The parsing of the column of row weights: numbers, with the decimal mark of the `settled` columns."""
    if name in settled and settled[name].type == "number":
        return settled[name]
    others = {other: parsing for other, parsing in settled.items() if parsing.type == "number"}
    parsing = settle(table, sample, others | {name: Parsing("number")})[name]
    table.notes[:] = dict.fromkeys(table.notes)
    return parsing


def _numbers(
    table: FileTable, sample: RawCells, texts: dict[str, pl.Series], parsings: dict[str, Parsing]
) -> dict[str, Parsing]:
    given = table.hints.options.decimal
    plain = {
        name
        for name, cells in texts.items()
        if not parsings[name].missing and cells.cast(pl.Float64, strict=False).count() == cells.count()
    }
    if len(plain) == len(texts) and given is None and table.separator != ";":
        # No cell suggests a decimal comma.
        mark = "." if table.separator in (",", None) else None
        return {name: replace(parsings[name], decimal=mark, plain=True) for name in texts}
    texts = {name: trimmed(cells) for name, cells in texts.items()}
    forms = {name: _distinct_forms(cells) for name, cells in texts.items()}
    marks = {name: {given} if given else _proven_marks(found) for name, found in forms.items()}
    in_file = set[str]().union(*marks.values())
    settled = {}
    for name, cells in texts.items():
        evident = marks[name] or in_file
        mark = min(evident) if len(evident) == 1 else _customary_mark(table, sample, name, cells, forms[name])
        is_plain = name in plain and mark != ","
        settled[name] = replace(parsings[name], decimal=mark, decimal_is_given=bool(given), plain=is_plain)
        doubts = _doubts(cells, list(forms[name].values()), lists=mark == "," and not given)
        table.warnings += [f"{WARNING}column {quoted(name)} {doubt}." for doubt in doubts]
    if any(form.sign in ("DR", "CR") for found in forms.values() for form in found.values()):
        table.notes.append("DR as negative and CR as positive")
    if not given and any(parsing.decimal == "," for parsing in settled.values()):
        table.notes.append("decimal commas (--decimal)")
    elif not given and any(cells.str.contains(",", literal=True).any() for cells in texts.values()):
        table.notes.append("commas between thousands (--decimal)")
    if signed := [name for name, cells in texts.items() if cells.str.ends_with("%").any()]:
        table.notes.append(f"per cent as a fraction in {quoted(signed[0])}")
        settled |= {name: replace(settled[name], per_cent=True) for name in signed}
    return settled


def _distinct_forms(cells: pl.Series) -> dict[str, WrittenNumber]:
    """The first cell of each way of writing a number: cells that differ only in their digits count once."""
    examples = cells.gather(cells.str.replace_all("[2-9]", "1").arg_unique()).drop_nulls().to_list()
    return {cell: number for cell in examples if (number := split_number(cell))}


def _proven_marks(forms: dict[str, WrittenNumber]) -> set[str]:
    """The decimal marks without which some of these cells would be no number."""
    return {marks[0] for form in forms.values() if len(marks := form.marks) == 1}


def _doubts(cells: pl.Series, forms: list[WrittenNumber], lists: bool) -> list[str]:
    """The differences between cells that are lost when they are read as numbers."""
    doubts = []
    if len(currencies := sorted({form.currency for form in forms} - {""})) > 1:
        doubts.append(f"mixes the currencies {listed(currencies)}, which are not converted")
    if {form.sign for form in forms} == {"", "CR"}:
        doubts.append("has amounts with CR and amounts without it, and both are read as positive")
    if lists and cells.str.contains("^[0-9]{1,2}(?:,[0-9]{1,2})?$|^[^0-9]*$").all():
        tens = cells.filter(cells.str.contains(",[1-9]0$")).unique(maintain_order=True)
        for cell in tens.filter(tens.str.strip_suffix("0").is_in(cells.drop_nulls().unique().to_list())).head(
            1
        ):
            doubts.append(
                f"has {quoted(cell)} and {quoted(cell[:-1])}, which are read as one number. "
                "If they are lists of options, read it as text (--family, or as_text in Python)"
            )
    return doubts


def _customary_mark(
    table: FileTable, sample: RawCells, name: str, cells: pl.Series, forms: dict[str, WrittenNumber]
) -> str | None:
    """The decimal mark where no cell proves it. None leaves a later "1,234" to be refused."""
    if table.separator in (",", None):
        return "."
    unsure = [cell for cell, form in forms.items() if form.is_ambiguous]
    if not unsure:
        return None
    expected = table.hints.expected
    remembered = expected.layout.decimal if expected and expected.layout else None
    commas = any("," in cell for cell in unsure)
    if remembered == "," and (commas or table.separator == ";"):
        return ","
    european = table.separator == ";"
    # In a file of semicolons "1.250" is as likely to be a whole number: beside "950", or if the
    # model's own file had no decimal mark.
    unmarked = expected is not None and expected.layout is not None and not remembered
    if not commas and (
        remembered or not european or not (unmarked or cells.str.contains("^[0-9]{2,3}$").any())
    ):
        if (european or remembered == ",") and _POINTS not in table.notes:
            table.notes.append(_POINTS)
        return "."
    raise DataError(
        f"{_where(table, sample, name, cells, unsure[0])} could be a fraction or a number in the thousands.\n"
        "Say which mark starts the decimals: --decimal comma or --decimal point."
    )


def _dates(
    table: FileTable, sample: RawCells, texts: dict[str, pl.Series], parsings: dict[str, Parsing]
) -> dict[str, Parsing]:
    given = table.hints.options.date_format
    fits = {name: best_formats(cells.drop_nulls().unique(), given) for name, cells in texts.items()}
    orders = {day_first(formats[0]) for formats in fits.values() if len(formats) == 1} - {None}
    settled = {}
    for name, formats in fits.items():
        known, cells = parsings[name].date_format, texts[name]
        if known and not given and parse_or_iso(cells, known).count() == cells.count():
            formats = [known] if parse_dates(cells, known).count() else formats
        elif given and formats and swapped(given).startswith(formats[0]):
            formats = [given]
        elif formats and not given:
            _refuse_doubt(table, sample, name, cells, formats[0], known)
        if len(formats) > 1:
            order = orders if len(orders) == 1 else {day_first(known or ISO)}
            formats = [pattern for pattern in formats if day_first(pattern) in order] or formats
        if len(formats) > 1:
            example = cells.filter(parse_dates(cells, formats[0]).is_not_null())[0]
            raise DataError(
                f"{_where(table, sample, name, cells, example)} could have the day or the month first, "
                f"and no other date settles it.\n"
                f"Pass --date-format {formats[0]} or --date-format {formats[1]}."
            )
        settled[name] = replace(parsings[name], date_format=formats[0] if formats else given or known or ISO)
        if (
            formats
            and "%y" in formats[0]
            and (latest := parse_dates(cells, formats[0]).dt.year()).ge(2050).any()
        ):
            table.notes.append(
                f"{quoted(cells[latest.arg_max() or 0])} in {quoted(name)} as in the year {latest.max()!s} "
                "(write earlier years than 1969 in full)"
            )
    guessed = dict.fromkeys(
        parsing.date_format for parsing in settled.values() if parsing.date_format != given
    )
    if guessed:
        table.notes.append(f"dates as {' and '.join(map(str, guessed))} (--date-format)")
    return settled


def _refuse_doubt(
    table: FileTable, sample: RawCells, name: str, cells: pl.Series, best: str, known: str | None
) -> None:
    """Stop where the format that fits best is not the only likely one."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    read = parse_dates(distinct, best)
    if known and known != best and swapped(known).startswith(best):
        otherwise = parse_dates(distinct, known)
        proofs = distinct.filter(read.is_not_null() & otherwise.is_null())
        if (read != otherwise).any() and 0 < len(proofs) < _ENOUGH_PROOF * len(distinct):
            raise DataError(
                f"{_where(table, sample, name, cells, proofs[0])} has day and month the other way round than "
                f"the training file, and would change what the other dates mean.\n"
                f"Fix the cell, or pass --date-format {best} if they are all written so."
            )
        if len(proofs):
            table.notes.append(
                f"day and month in {quoted(name)} the other way round than in training, "
                f"going by {quoted(proofs[0])}"
            )
    elif rival := year_first_rival(distinct, best):
        raise DataError(
            f"{_where(table, sample, name, cells, distinct.filter(read.is_not_null())[0])} could have the year "
            f"first or last.\nPass --date-format {rival} or --date-format {best}."
        )


def _where(table: FileTable, sample: RawCells, name: str, cells: pl.Series, cell: str) -> str:
    line = sample.lines[cells.index_of(cell) or 0]
    return f"{table.where(line)}: {quoted(cell)} in column {quoted(name)}"
