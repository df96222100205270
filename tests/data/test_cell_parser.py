"""One grammar for a written value, whether it is in a file or passed from Python."""

import datetime
import math

import polars as pl
import pytest

from naively import DataError, NaiveBayes
from naively.data.cell_parser import DATE_SHAPES, ISO, TIME_FORMATS, to_days, to_number
from naively.io.converters import Parsing, convert

NUMBERS = {
    1234.5: [
        "1,234.5",
        "1.234,5",
        "1 234,5",
        "1’234.5",
        "CHF 1'234.50",
        "1234.50USD",
        "R$ 1.234,50",
        "１２３４.５",
    ],
    -7.4: ["7.40-", "7.40 -", "-7,40 PLN", "7.40 DR", "7.40Dr", "DR 7.40", "$(7.40)", "($7.40)", "(7,40 zł)"],
    -3.1: ["- £3.10", "£-3.10", "-₩3.10", "EUR -3.10", "-EUR 3.10", "3,10 €-", "(3.10) USD", "−3,10 kr."],
    12: ["12.00 CR", "+ £12", "12.00+", "12,-", "12,– €", "Rs.12", "₿12", "US$12", "12円", "1200%"],
}
NOT_NUMBERS = [
    "12 kg",
    "65+",
    "TOP10",
    "5²",
    "-7 DR",
    "(7",
    "7-9",
    "--7",
    "$5%",
    "12 XYZ",
    "1_000",
    "1,2,3",
    "$",
]


@pytest.mark.parametrize(
    ("value", "text"), [(value, text) for value, texts in NUMBERS.items() for text in texts]
)
def test_amounts_in_every_notation(value, text):
    assert to_number(text) == value
    assert convert(pl.Series([text, "1"]), Parsing("number"))[0].to_list() == [value, 1]


@pytest.mark.parametrize("text", NOT_NUMBERS)
def test_what_is_no_number(text):
    with pytest.raises(ValueError):  # noqa: PT011
        to_number(text)
    assert convert(pl.Series([text, "1"]), Parsing("number"))[1].to_list() == [True, False]


@pytest.mark.parametrize("text", ["", " ?", "#DIV/0!", "Unknown", "-", "n.a."])
def test_markers_of_missing_values(text):
    assert math.isnan(to_number(text))
    assert math.isnan(to_days(text))
    assert convert(pl.Series([text]), Parsing("number"))[0].to_list() == [None]


@pytest.mark.parametrize("date_format", DATE_SHAPES)
def test_one_date_and_a_column_of_dates_agree(date_format):
    moment = datetime.datetime(2024, 2, 3, 15, 4, tzinfo=datetime.UTC)
    forms = [date_format + time.replace("%.f", ".000").replace("%#z", "%z") for time in ("", *TIME_FORMATS)]
    texts = [moment.strftime(form) for form in (*forms, date_format.replace("%B", "%b"))]
    wanted = [19_756, *[to_days(moment)] * len(TIME_FORMATS), 19_756]
    assert [to_days(text, date_format) for text in texts] == wanted
    column, _ = convert(pl.Series(texts), Parsing("datetime", date_format=date_format))
    assert list(map(to_days, column)) == wanted


def test_a_date_in_another_format_is_read_only_if_day_and_month_are_clear():
    assert {to_days(text, ISO) for text in ("13/01/2024", "1/13/24", "13 Jan 2024", "13.01.2024")} == {19_735}
    with pytest.raises(ValueError):  # noqa: PT011
        to_days("01/02/2024", ISO)


def test_a_model_reads_written_numbers_and_refuses_ambiguous_ones():
    model = NaiveBayes("plain").fit({"pay": [900.0, 1100, 1300, 1500]}, list("aabb"))
    assert model.predict_one({"pay": "$1,234.5"}) == model.predict_one({"pay": 1234.5})
    assert model.predict({"pay": ["1.450,00", "950.00 CR"]}).tolist() == ["b", "a"]
    with pytest.raises(DataError, match="fraction or a number in the thousands"):
        model.predict_one({"pay": "1,234"})
