"""JSON Lines: flattening, bad lines and the limit on keys."""

import json

import pytest

from naively.errors import DataError
from naively.io.frames import read
from naively.io.options import ReadOptions
from naively.io.source import open_data


def test_json_is_flattened_and_late_keys_are_found(save, small_chunks):
    text = '{"at": null, "tags": ["a", "b"]}\n' * 300 + '{"at": {"x": 1.5}, "s": "\\ud800"}\n'
    frame = read(save(text))
    assert frame.columns == ["tags", "at.x", "s"]
    assert (frame.row(0), frame.row(-1)) == (("a b", None, None), (None, 1.5, "\ufffd"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 2,,}', "this is not valid JSON"),
        ('{"a": "cut', "this is not valid JSON"),
        ("5", "the record is not a JSON object"),
        ('{"a":' * 40 + "1" + "}" * 40, "the record is nested more than 32"),
        ('{"a":' + "[" * 100_000, "the record is nested more than 32"),
    ],
    ids=range(5),
)
def test_a_bad_json_line_is_reported_or_skipped(line, message, save):
    path = save(f'{{"a": 1}}\n{line}\n{{"a": 3}}\n')
    with pytest.raises(DataError, match=f"line 2: {message}"):
        read(path)
    with open_data(path, ReadOptions(skip_bad_rows=True)) as source:
        assert next(source.batches()).features["a"].to_list() == [1, 3]


def test_a_record_without_values_keeps_its_place(save):
    assert read(save('{"a": 1}\n{}\n{"a": null}\n{"a": 3}\n'))["a"].to_list() == [1, None, None, 3]


def test_a_new_key_in_each_record_is_refused_but_many_shared_keys_are_not(save):
    with pytest.raises(DataError, match="3,000 different keys in 3,000 records"):
        read(save("".join(json.dumps({f"k{n}": 1}) + "\n" for n in range(3000))))
    assert read(save(2 * (json.dumps({f"k{n}": 1 for n in range(1300)}) + "\n"))).shape == (2, 1300)


def test_a_sparse_table_whose_keys_recur_is_read(save):
    records = (json.dumps({f"k{n % 300}": 1}) + "\n" for n in range(20_000))
    assert read(save("".join(records)))["k7"].sum() == 67


@pytest.mark.parametrize("text", ['# a, b\n{"a": 1}\n// c\n{"a": 2}\n', '```json\n[{"a": 1}, {"a": 2}]\n```'])
def test_comments_and_fences_around_records_are_passed_over(text, save):
    assert read(save(text)).to_dicts() == [{"a": 1}, {"a": 2}]
