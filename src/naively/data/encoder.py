"""Sentence embeddings from a pretrained ONNX model: the mean of its token vectors, scaled to length 1."""

import hashlib
import os
import sys
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from naively.arrays import Array
from naively.errors import ModelError, import_extra, printable, quoted
from naively.kernels.threads import each
from naively.kernels.tokeniser import Document

NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
ELSEWHERE = "NAIVELY_ENCODER"
"""The environment variable that says where a saved model's encoder now is."""
MOST_TOKENS = 256
MOST_CHARACTERS = 20 * MOST_TOKENS
REMEMBERED = 1 << 16
"""Tuning, counting and reasons all ask for the same texts, so the latest embeddings are kept."""
TEXTS_WORTH_PROGRESS = 200
_WANTED = f"a folder, or a model on the Hugging Face Hub, with {TOKENIZER} and model.onnx or onnx/model.onnx"


class Encoder:
    """Each text is run alone: a quantised network scales by the whole batch, so neighbours would change it."""

    def __init__(self, name: str, network: Path, tokenizer: Path) -> None:
        runtime, tokenizers = import_extra("onnxruntime", "embed"), import_extra("tokenizers", "embed")
        self.digest = hashlib.sha256(b"".join(map(_digest_of, (network, tokenizer)))).hexdigest()
        self._known: dict[str, Array] = {}
        self._lock = threading.Lock()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            rules = tokenizers.Tokenizer.from_file(tokenizer)
            most = min(MOST_TOKENS, rules.truncation.max_length if rules.truncation else MOST_TOKENS)
            rules.padding, rules.truncation = None, tokenizers.Truncation(max_length=most)
            self._tokenizer = rules.compile()
            self._session = runtime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            outputs = [each.name for each in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self.width = len(self._embedded("a text"))
        except Exception as error:  # ONNX Runtime's errors have no common base.
            reason = printable(str(error).partition("\n")[0][:200])
            raise ModelError(
                f"{quoted(name, 200)} does not work as a sentence encoder ({reason}).\nName {_WANTED}."
            ) from error

    def embed(self, documents: Sequence[Document]) -> Array:
        """A float32 row for each document, of zeros where it is missing."""
        texts = [_text_of(document) for document in documents]
        with self._lock:
            found = {text: self._known[text] for text in texts if text in self._known}
        new = [text for text in dict.fromkeys(texts) if text and text not in found]
        fresh = dict(zip(new, self._all_embedded(new), strict=True))
        with self._lock:
            if len(self._known) + len(fresh) > REMEMBERED:
                self._known.clear()
            self._known |= {text: fresh[text] for text in new[:REMEMBERED]}
        found |= fresh | {"": np.zeros(self.width, np.float32)}
        return np.array([found[text] for text in texts], np.float32).reshape(len(texts), self.width)

    def _all_embedded(self, texts: list[str]) -> list[Array]:
        if len(texts) < TEXTS_WORTH_PROGRESS:
            return each(self._embedded, texts)
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        hidden = not (console.is_jupyter or (sys.stderr and sys.stderr.isatty()))
        with Progress(console=console, transient=True, redirect_stdout=False, disable=hidden) as bar:
            task = bar.add_task(f"Embedding {len(texts):,} texts", total=len(texts))

            def embedded(text: str) -> Array:
                bar.advance(task)
                return self._embedded(text)

            return each(embedded, texts)

    def _embedded(self, text: str) -> Array:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [vectors] = self._session.run([self._output], {name: feed[name] for name in self._inputs})
        total = vectors.reshape(-1, vectors.shape[-1]).sum(0, np.float32)
        unit: Array = total / max(float(np.linalg.norm(total)), 1e-30)
        return unit


def open_encoder(name: str, digest: str | None = None) -> Encoder:
    """The encoder in a folder or on the hub.

    With a model's `digest` the files must be the very same, and only `ELSEWHERE` can start a download: the
    name then comes from a file, and not from the user.
    """
    named = name if digest is None else os.environ.get(ELSEWHERE)
    files = _files_of(named or name, download=bool(named))
    if files is None and named:
        raise ModelError(
            f"Found no encoder at {quoted(named, 200)}.\nCheck the name and the connection. It must be {_WANTED}."
        )
    remedy = (
        f"Set {ELSEWHERE} to the folder that holds the original or, to download it, to its name on the hub."
    )
    if files is None:
        raise ModelError(f"The model's encoder, {quoted(name, 200)}, is not on this machine.\n{remedy}")
    encoder = _loaded(named or name, *files, tuple(path.stat().st_mtime_ns for path in files))
    if digest not in (None, encoder.digest):
        raise ModelError(
            f"The encoder {quoted(named or name, 200)} has changed, or is not the one that the model learned "
            f"with.\n{remedy} Or train again."
        )
    return encoder


@lru_cache(maxsize=2)
def _loaded(name: str, network: Path, tokenizer: Path, changed: tuple[int, ...]) -> Encoder:
    return Encoder(name, network, tokenizer)


def _files_of(name: str, download: bool) -> tuple[Path, Path] | None:
    """The network and the tokeniser. What the hub's client has cached is used as it is."""

    def find(file: str, fetch: bool) -> Path | None:
        if os.path.isdir(name) or os.path.isabs(name):
            return path if (path := Path(name, file)).is_file() else None
        hub = import_extra("huggingface_hub", "embed")
        try:
            return Path(hub.hf_hub_download(name, file, local_files_only=not fetch))
        except (OSError, ValueError):
            return None

    for fetch in (False, True)[: 1 + download]:
        tokenizer = find(TOKENIZER, fetch)
        if tokenizer and (network := next(filter(None, (find(file, fetch) for file in NETWORKS)), None)):
            return network, tokenizer
    return None


def _text_of(document: Document) -> str:
    text = document if isinstance(document, str) else " ".join(document or ())
    return text[:MOST_CHARACTERS].encode(errors="replace").decode()


def _digest_of(path: Path) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
