"""The spam filter: a plain model of three text columns, and the digests of the messages in it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NoReturn, Self, TypeAlias

import numpy as np

from naively.arrays import Array
from naively.data.schema import ColumnSpec, Schema
from naively.data.tokens import TextOptions
from naively.errors import DataError, ModelError, printable, warn
from naively.families.text import PLAIN_VIEW
from naively.files import PathLike
from naively.mail.evidence import COLUMNS, DIGEST_BYTES, Evidence, evidence_of
from naively.mail.mailboxes import STANDARD_INPUT, has_headers, messages_in
from naively.mail.mime import RULES_VERSION
from naively.mail.score import CountsOf, SpamScorer, centre_of
from naively.mail.token_index import index_of
from naively.model.metadata import Metadata
from naively.model.model import Model
from naively.model.persistence import load_model, save_model
from naively.settings import Settings
from naively.stats.tokens import TokenCounts
from naively.stats.vocabulary import Vocabulary

Outcome: TypeAlias = Literal["learned", "moved", "forgotten", "unchanged"]

LABELS = ("ham", "spam")
BATCH_TOKENS = 500_000
SEAL = (
    "This model is a mail filter, which remembers each message that it holds.\n"
    "Change it with `naively mail learn` alone."
)
_AGAIN = "Learn your mail again into a new file."


class SpamFilter:
    def __init__(self, model: Model, labels: dict[bytes, str], rules: int = RULES_VERSION) -> None:
        """`labels` gives the class of each digest, and `rules` the version by which mail is read."""
        self._model, self._labels, self.rules = model, labels, rules
        # Unsealed, but still known to the trainer as a filter, which needs no calibration of novelty.
        model.metadata = self._unsealed = Metadata(mail={"rules": rules})

    @classmethod
    def empty(cls) -> Self:
        # The filter cannot move a message exactly once tokens were dropped, so the limit is out of reach.
        options = TextOptions(event_model="bernoulli", vocabulary_limit=10**9)
        spec = ColumnSpec("text", "text", "a part of a message", text=options)
        model = Model(Settings("plain"), Schema(list(COLUMNS), [spec] * len(COLUMNS)))
        model.target = "verdict"
        return cls(model, {})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        model, name = load_model(path), printable(str(path))
        record = model.metadata.mail
        if not isinstance(record, dict) or model.schema.names != list(COLUMNS):
            raise ModelError(f"{name} is not a mail filter. Give a file that `naively mail learn` wrote.")
        if record.get("rules") not in range(1, RULES_VERSION + 1):
            raise ModelError(f"{name} was made by a release that reads mail by other rules.\n{_AGAIN}")
        labels = {digest: label for label in LABELS for digest in _digests(record.get(label))}
        if Counter(labels.values()) != dict(zip(model.counts.keys, model.counts.weight, strict=True)):
            raise ModelError(f"The counts in {name} are not those of the messages that it lists.\n{_AGAIN}")
        return cls(model, labels, record["rules"])

    def save(self, path: PathLike) -> None:
        digests = {
            label: np.frombuffer(
                b"".join(sorted(d for d, held in self._labels.items() if held == label)), np.uint8
            )
            for label in LABELS
        }
        columns = [index_of(v.lexicon.spans().pieces(), _pairs(v).tolist()) for v in self._vocabularies()]
        index = {
            "messages": self.sizes,
            "centres": self.scorer().centres,
            "columns": [np.frombuffer(column, np.uint8) for column in columns],
        }
        self._model.metadata = Metadata(mail={"rules": self.rules, **digests, "index": index}, sealed=SEAL)
        try:
            save_model(self._model, path)
        finally:
            self._model.metadata = self._unsealed

    @property
    def sizes(self) -> list[int]:
        """The number of messages of each of `LABELS`."""
        weights = dict(zip(self._model.counts.keys, self._model.counts.weight, strict=True))
        return [int(weights.get(label, 0)) for label in LABELS]

    def learn_mailboxes(self, paths: Mapping[str | None, Sequence[str]]) -> Counter[Outcome]:
        """Learn the messages at the paths of each class. Of two classes for one message the later holds."""
        return self.learn(_labelled(paths, self.rules))

    def learn(self, messages: Iterable[tuple[Evidence, str | None]]) -> Counter[Outcome]:
        """Put each message in its class, wherever it was before. One whose class is None is forgotten."""
        outcomes: Counter[Outcome] = Counter()
        batch: dict[bytes, tuple[Evidence, str | None]] = {}
        tokens = 0
        for evidence, label in messages:
            before = (
                batch[evidence.digest][1] if evidence.digest in batch else self._labels.get(evidence.digest)
            )
            if before == label:
                outcomes["unchanged"] += 1
                continue
            outcomes["forgotten" if label is None else "learned" if before is None else "moved"] += 1
            batch[evidence.digest] = evidence, label
            tokens += sum(map(len, evidence.tokens))
            if tokens > BATCH_TOKENS:
                self._apply(list(batch.values()))
                batch, tokens = {}, 0
        self._apply(list(batch.values()))
        return outcomes

    def _apply(self, batch: Sequence[tuple[Evidence, str | None]]) -> None:
        from naively.model.dataset import Examples
        from naively.model.trainer import Trainer

        leaving = [(evidence, self._labels.pop(evidence.digest, None)) for evidence, _ in batch]
        for change, messages in ((Trainer.learn, batch), (Trainer.forget, leaving)):
            if labelled := [(evidence, label) for evidence, label in messages if label]:
                rows = [dict(zip(COLUMNS, evidence.tokens, strict=True)) for evidence, _ in labelled]
                change(Trainer(Examples(rows, [label for _, label in labelled])), self._model)
        self._labels.update((evidence.digest, label) for evidence, label in batch if label)

    def scorer(self) -> SpamScorer:
        vocabularies, sizes = self._vocabularies(), self.sizes
        centres = [centre_of(_tokens_by_pair(vocabulary), sizes) for vocabulary in vocabularies]
        return SpamScorer(self.rules, sizes, list(map(_counts_of, vocabularies)), centres)

    def _vocabularies(self) -> list[Vocabulary]:
        """One a column, or none until there are messages of both classes."""
        families = self._model.families if min(self.sizes) else []
        return [
            self._model.counts.get(family.key, TokenCounts).vocabularies[PLAIN_VIEW] for family in families
        ]


def _pairs(vocabulary: Vocabulary) -> Array:
    """Tokens by `LABELS`."""
    cells, counts = vocabulary.cells(), np.zeros((len(vocabulary), 2), np.int64)
    counts[cells.tokens, cells.classes] = cells.counts
    return counts


def _tokens_by_pair(vocabulary: Vocabulary) -> dict[tuple[int, int], int]:
    pairs, times = np.unique(_pairs(vocabulary) @ [2**32, 1], return_counts=True)
    return {divmod(pair, 2**32): n for pair, n in zip(pairs.tolist(), times.tolist(), strict=True)}


def _counts_of(vocabulary: Vocabulary) -> CountsOf:
    return lambda tokens: vocabulary.counts_of(tokens).tolist()


def _labelled(given: Mapping[str | None, Sequence[str]], rules: int) -> Iterator[tuple[Evidence, str | None]]:
    def fail(error: Exception) -> NoReturn:
        raise DataError(f"{error} Nothing was learned.") if isinstance(error, DataError) else error

    seen: dict[bytes, str | None] = {}
    for label, paths in given.items():
        for source, raw in (mail for path in paths for mail in messages_in(path, fail)):
            if label and not has_headers(raw):
                fault = f"{printable(source)} has no mail headers"
                if source in paths and source != STANDARD_INPUT:
                    fail(DataError(f"{fault}. Name a message or a mailbox; for a table use `naively train`."))
                warn(f"{fault}, but is learned as a message. If it is none, take it out with --forget.")
            evidence = evidence_of(raw, rules)
            if (other := seen.setdefault(evidence.digest, label)) != label:
                warn(f"{printable(source)} is also given as {other or 'forgotten'}. It counts as {label}.")
            yield evidence, label


def _digests(stored: object) -> list[bytes]:
    joined = stored.tobytes() if isinstance(stored, np.ndarray) else b""
    return [joined[start : start + DIGEST_BYTES] for start in range(0, len(joined), DIGEST_BYTES)]
