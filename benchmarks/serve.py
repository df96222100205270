"""Requests a second and the 99th percentile of `naively serve`, beside the same server with scikit-learn in it.

Usage: python benchmarks/serve.py DATA [--requests 100000] [--clients 8]

DATA holds tables/adult.csv.gz and texts/banking77.train.jsonl.gz. Each request is one row, and each client
waits for its answer on a connection that stays open. Memory and processor time are read on Linux only.
"""

import argparse
import asyncio
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from naively import NaiveBayes
from naively.serve.app import serve
from naively.serve.service import Service

PEER_SHARE = 20
"""The peer is asked this many times less."""


class PipelineService(Service):
    def __init__(self, path):
        self._pipeline = pickle.loads(Path(path).read_bytes())
        self._names = self._pipeline.classes_.tolist()

    def answer(self, question):
        rows, names = question.rows, self._names
        chances = self._pipeline.predict_proba(rows if isinstance(rows[0], str) else pd.DataFrame(rows))
        return {
            "answers": [
                {
                    "prediction": names[best],
                    "confidence": p[best],
                    "probabilities": dict(zip(names, p, strict=True)),
                }
                for best, p in zip(chances.argmax(1).tolist(), chances.tolist(), strict=True)
            ]
        }

    def explain(self, question):
        raise NotImplementedError

    def openapi(self):
        raise NotImplementedError

    def page(self):
        raise NotImplementedError


def cases(data):
    table = pd.read_csv(data / "tables" / "adult.csv.gz").dropna()
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    numbers = make_column_selector(dtype_include="number")
    columns = make_column_transformer(
        (StandardScaler(), numbers), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    yield "adult", X, y, X[:2000].to_dict("records"), make_pipeline(columns, LogisticRegression(max_iter=500))
    corpus = pd.read_json(data / "texts" / "banking77.train.jsonl.gz", lines=True)
    texts = corpus["text"].tolist()
    yield "banking77", texts, corpus["label"], texts[::5], make_pipeline(TfidfVectorizer(), MultinomialNB())


async def ask(port, rows, count, clients):
    """The seconds that each request took."""
    bodies, turns, took = [json.dumps({"rows": [row]}).encode() for row in rows], iter(range(count)), []

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for turn in turns:
            body, start = bodies[turn % len(bodies)], time.perf_counter()
            writer.write(
                b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b"
                % (len(body), body)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            assert head.startswith(b"HTTP/1.1 200"), answer
            took.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return took


def usage(process):
    """Seconds of processor time, and megabytes in memory."""
    if not (stat := Path(f"/proc/{process.pid}/stat")).exists():
        return np.nan, np.nan
    fields = stat.read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(name, arguments, rows, count, clients):
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stderr.readline().rpartition(":")[2])
            asyncio.run(ask(port, rows, 1 + count // 20, clients))
            (cpu, before), start = usage(process), time.perf_counter()
            took = asyncio.run(ask(port, rows, count, clients))
            rate, (later, after) = count / (time.perf_counter() - start), usage(process)
        finally:
            process.terminate()
    print(
        f"{name:24} {rate:7,.0f} a second  p99 {1e3 * np.quantile(took, 0.99):6.1f} ms  "
        f"{1e6 * (later - cpu) / count:6,.0f} µs of processor each  {before:.1f} -> {after:.1f} MB",
        flush=True,
    )
    return np.array([rate, count / (later - cpu)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        serve(options.data, "127.0.0.1", 0, lambda line: print(line, file=sys.stderr), PipelineService)
        return
    with tempfile.TemporaryDirectory() as folder:
        model, peer = Path(folder, "model.nb"), Path(folder, "peer.pickle")
        for name, X, y, rows, pipeline in cases(options.data):
            NaiveBayes().fit(X, y).save(model)
            peer.write_bytes(pickle.dumps(pipeline.fit(X, y)))
            command, count = ["-m", "naively", "serve", model, "--port", "0"], options.requests
            ours = measure(f"{name}, naively", command, rows, count, options.clients)
            theirs = measure(
                f"{name}, scikit-learn",
                [__file__, peer, "--peer"],
                rows,
                count // PEER_SHARE,
                options.clients,
            )
            print(
                "{}: {:.1f} times the rate, and {:.1f} times by processor time".format(name, *ours / theirs)
            )


if __name__ == "__main__":
    main()
