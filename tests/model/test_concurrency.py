"""A model that one thread keeps changing can be read, copied and forked by the others."""

import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from naively import NaiveBayes
from naively.caching import cached_property

ROWS, LABELS = {"sky": ["sun", "rain"] * 5, "wind": list(range(10))}, ["go", "stay"] * 5
MORE = {"sky": ["snow", "hail"], "wind": [3, 4]}, ["ski", "ski"]


@contextmanager
def while_learning():
    """The model has either 10 rows in two classes or 12 in three."""
    model, done, interval = NaiveBayes("plain").fit(ROWS, LABELS), threading.Event(), sys.getswitchinterval()

    def churn():
        while not done.is_set():
            model.partial_fit(*MORE).forget(*MORE)

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(1) as pool:
        learner = pool.submit(churn)
        try:
            yield model
        finally:
            done.set()
            sys.setswitchinterval(interval)
        learner.result()


READERS = {
    "decide": lambda model: model.decide(ROWS, {"stay": 2}, 0.1).tolist(),
    "predict_one": lambda model: sorted(model.predict_one({"sky": "sun"})),
    "summary": lambda model: str(model.summary()),
    "class_prior_": lambda model: model.class_prior_.tolist(),
    "query": lambda model: sorted(model.query("sky")),
    "explain": lambda model: model.explain(ROWS).probabilities.round(6).tolist(),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)).predict_proba(ROWS).round(6).tolist(),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_reader_sees_the_model_before_an_update_or_after_it(read):
    model = NaiveBayes("plain").fit(ROWS, LABELS)
    states = [read(model), read(model.partial_fit(*MORE))]
    with while_learning() as model:
        for _ in range(40):
            assert read(model) in states


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_a_whole_model_that_can_learn():
    with while_learning() as model:
        for _ in range(15):
            if not (child := os.fork()):
                whole = False
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(30)
                    counts = model.partial_fit(ROWS, LABELS).class_count_.tolist()
                    whole = counts in ([10, 10], [10, 2, 10]) and model.predict(ROWS).tolist() == LABELS
                finally:
                    os._exit(0 if whole else 1)
            assert os.waitpid(child, 0)[1] == 0


def test_a_cached_property_does_not_wait_for_another_instance():
    meeting = threading.Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def turn(self):
            return meeting.wait()

    both = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        turns = [*pool.map(lambda slow: slow.turn, both)]
    assert sorted(turns) == [0, 1]
    assert [slow.turn for slow in both] == turns
