"""Against a real process of `naively serve`, on a free port of this machine."""

import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose

from naively import NaiveBayes

pytest.importorskip("fastapi", reason='needs FastAPI: pip install ".[serve]"')

TEXTS, LABELS = ["cheap pills", "cheap watches", "see you soon"], ["spam", "spam", "ham"]


class Client:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, route, body=None):
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", route, body)
            response = connection.getresponse()
            text = response.read().decode()
        return response.status, json.loads(text) if "json" in response.headers["content-type"] else text

    def post(self, **question):
        return self.ask("/predict", json.dumps(question))

    def answers(self, **question):
        status, body = self.post(**question)
        assert status == 200, body
        return body["answers"]


@contextmanager
def serving(path):
    command = [sys.executable, "-m", "naively", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Answering at http://127.0.0.1:"), line
            yield Client(process, int(line.rpartition(":")[2]))
        finally:
            process.kill()


def until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("It never happened.")


@pytest.fixture(scope="module")
def server(tuned, tmp_path_factory):
    tuned.save(path := tmp_path_factory.mktemp("served") / "m.nb")
    with serving(path) as client:
        yield client


@pytest.fixture
def rows(mixed):
    return json.loads(mixed[0][:40].to_json(orient="records", date_format="iso", double_precision=15))


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_probabilities_are_the_librarys(server, tuned, mixed, rows, count):
    found = [[*answer["probabilities"].values()] for answer in server.answers(rows=rows[:count])]
    assert_allclose(np.reshape(found, (-1, 3)), tuned.predict_proba(mixed[0])[:count], atol=1e-9)


def test_costs_unsure_top_and_reasons_are_the_librarys(server, tuned, mixed, rows):
    table, choices = mixed[0][:40], {"costs": {"b": 3}, "min_confidence": 0.9}
    found = server.answers(rows=rows, top=2, **choices)
    assert [a["prediction"] for a in found] == tuned.decide(table, **choices).tolist()
    assert {None, "b"} <= {a["prediction"] for a in found}
    best = tuned.classes_[np.argsort(-tuned.predict_proba(table))[:, :2]].tolist()
    assert [a["top"] for a in found] == [[*a["probabilities"]] for a in found] == best
    reasons = [[*filter(None, row[1:])] for row in tuned.explain(table).top_reasons(2).to_numpy()]
    assert [a["reasons"] for a in server.answers(rows=rows, reasons=2)] == reasons


def test_novelty_is_the_librarys(server, tuned, mixed, rows):
    table, rows[0]["age"] = mixed[0][:40].copy(), 400
    table.loc[0, "age"] = 400
    found = server.answers(rows=rows, max_novelty=0.8)
    assert_allclose([a["novelty"] for a in found], tuned.novelty(table), atol=1e-6)
    assert [a["prediction"] for a in found] == tuned.decide(table, max_novelty=0.8).tolist()
    (one,) = server.answers(rows=rows[:1], novelty=True)
    assert (one["prediction"] is None, one["strange"]) == (False, tuned.strange_values(table[:1])[0])


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize(
    ("column", "cell"),
    [("age", "12 kg"), ("age", 1e999), ("colour", {"a": 1}), ("amount", -1), ("note", [1])],
)
def test_a_bad_cell_is_refused_by_row_and_column(server, rows, count, column, cell):
    status, body = server.post(rows=[*rows[:count], rows[0] | {column: cell}])
    assert (status, body["row"]) == (422, count)
    assert f'column "{column}"' in body["detail"]


def test_a_name_misspelt_in_one_row_is_refused(server, rows):
    rows[7]["colur"] = rows[7].pop("colour")
    status, body = server.post(rows=rows)
    assert (status, body["row"], "colur" in body["detail"]) == (422, 7, True)


@pytest.mark.parametrize(
    ("body", "status", "word"),
    [
        ("{", 422, "JSON"),
        ('{"rows": ' + "[" * 100_000, 422, "recursion"),
        ('{"rows": [3]}', 422, "not a row"),
        ('{"rows": [{}], "reason": 1}', 422, "reason"),
        ('{"rows": [{}], "costs": {"z": 2}}', 422, "no such class"),
        (json.dumps({"rows": [{}] * 10_001}), 413, "at most 10,000"),
    ],
    ids=["broken", "deep", "no row", "unknown setting", "unknown class", "long"],
)
def test_a_bad_body_is_refused(server, body, status, word):
    found, refusal = server.ask("/predict", body)
    assert (found, word in refusal["detail"]) == (status, True), refusal


def test_a_large_body_is_refused_before_it_is_sent(server):
    with server.connect() as connection:
        connection.request("POST", "/predict", headers={"Content-Length": str(9 << 20)})
        assert connection.getresponse().status == 413
    assert server.ask("/predict", iter([b" " * (1 << 20)] * 9))[0] == 413


def test_it_describes_this_model(server, mixed):
    from fastapi.openapi.models import OpenAPI

    OpenAPI.model_validate(document := server.ask("/openapi.json")[1])
    columns = document["components"]["schemas"]["Row"]["properties"]
    assert [*columns] == [*mixed[0].columns.drop("id")]
    assert columns["colour"]["examples"] == ["blue", "green", "grey", "red"]
    assert "Predicting kind" in server.ask("/")[1]


def test_no_request_is_dropped_while_the_file_changes_or_the_server_stops(tmp_path):
    NaiveBayes("plain").fit(TEXTS, LABELS).save(path := tmp_path / "m.nb")
    with serving(path) as client:
        heard, stop = [], threading.Event()

        def keep_asking():
            while not stop.wait(0.01):
                heard.append("dropped")
                heard[-1] = client.answers(rows=["cheap"])[0]["prediction"]

        (asker := threading.Thread(target=keep_asking, daemon=True)).start()
        path.write_bytes(path.read_bytes()[:300])
        until(lambda: "damaged" in client.ask("/health")[1].get("problem", "") and "spam" in heard)
        NaiveBayes("plain").fit(TEXTS, ["junk", "junk", "ham"]).save(path)
        until(lambda: "junk" in heard)
        stop.set()
        asker.join()
        assert set(heard) == {"spam", "junk"}
        assert "problem" not in client.ask("/health")[1]

        body = b'{"rows": ["cheap"]}'
        with client.connect() as connection:
            connection.request("POST", "/predict", body[:5], {"Content-Length": str(len(body))})
            client.ask("/health")
            client.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            connection.send(body[5:])
            assert json.load(connection.getresponse())["answers"][0]["prediction"] == "junk"
        client.process.wait(30)


def test_a_port_in_use_is_explained(cli, tmp_path):
    NaiveBayes("plain").fit(TEXTS, LABELS).save(path := tmp_path / "m.nb")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", path, "--port", taken.getsockname()[1])
    assert (ran.status, "another --port" in ran.err) == (2, True)
