"""The lexicon against a dict."""

import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from naively.kernels import lexicon as module
from naively.kernels.dispatch import forcing
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import Spans

TOKENS = st.lists(
    st.builds(lambda n, end: "x" * n + end, st.integers(0, 33), st.text("a\0é", min_size=1, max_size=2))
)
FORMS = st.sampled_from(["numpy", "compiled"])


@given(st.lists(st.tuples(FORMS, TOKENS), max_size=4), FORMS, TOKENS)
def test_any_mix_of_forms_numbers_tokens_as_a_dict_would(batches, last, asked):
    lexicon, expected = Lexicon(), {}
    for form, tokens in batches:
        with forcing(form):
            found = lexicon.intern(Spans.of([tokens]))
        assert found.tolist() == [expected.setdefault(token, len(expected)) for token in tokens]
    assert lexicon.strings() == list(expected)
    asked += expected
    with forcing(last):
        for each in lexicon, pickle.loads(pickle.dumps(lexicon)):
            assert each.positions(asked).tolist() == [expected.get(token, -1) for token in asked]


def test_a_snapshot_is_unmoved_by_growth_on_either_side(form):
    lexicon, many = Lexicon(), [f"word{i}" for i in range(20_000)]
    lexicon.intern(Spans.of([["tea"]]))
    snapshot = lexicon.snapshot()
    assert lexicon.intern(Spans.of([many])).tolist() == list(range(1, 20_001))
    assert snapshot.positions(["tea", "word0"]).tolist() == [0, -1]
    snapshot.intern(Spans.of([["jam"]]))
    assert snapshot.strings() == ["tea", "jam"]
    assert lexicon.strings() == ["tea", *many]


def test_long_tokens_with_one_digest_stay_apart(form):
    """The digest sums a function of each 8 bytes and their place, so swapping the salted pieces keeps it."""
    salts = module._mixed(np.array([0, 8], np.uint64) + module._SEED)
    one = np.frombuffer(b"sixteen bytes ok", np.uint64)
    data = np.frombuffer(one.tobytes() + ((one ^ salts)[::-1] ^ salts).tobytes() + bytes(32), np.uint8)
    tokens = Spans(data, np.array([0, 16], np.uint32), np.array([16, 32], np.uint32), np.array([0, 2]))
    assert len(np.unique(module._keys(tokens), axis=0)) == 1
    lexicon = Lexicon()
    lexicon.intern(tokens.take(np.array([0])))
    assert lexicon.find(tokens).tolist() == [0, -1]
    assert lexicon.intern(tokens).tolist() == [0, 1]


def test_a_long_run_of_repeats_is_numbered_as_a_dict_would(form):
    numbers = np.random.default_rng(0).zipf(1.2, 2 * module._MANY_TOKENS).tolist()
    tokens, lexicon, expected = ["x" * (n % 20) + str(n) for n in numbers], Lexicon(), {}
    half = tokens[: len(tokens) // 2]
    assert lexicon.intern(Spans.of([half])).tolist() == [expected.setdefault(x, len(expected)) for x in half]
    assert lexicon.positions(tokens).tolist() == [expected.get(x, -1) for x in tokens]
