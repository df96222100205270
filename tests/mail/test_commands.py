import gzip
import io
import math
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import naively
from naively.mail.evidence import evidence_of
from naively.mail.filter import SpamFilter
from naively.mail.mailboxes import messages_in
from naively.mail.stamp import stamp
from naively.mail.token_index import indexed_scorer
from naively.model.persistence import load_model, save_model

ROOT = Path(__file__).resolve().parents[2]
HAM, SPAM, NEW = (ROOT / "examples" / "mail" / name for name in ("ham.mbox", "spam.mbox", "new.eml"))
WANTED = (
    b"From: team@example.org\nSubject: Re: budget\n\nThanks, could you bring the report to the meeting?\n"
)
COMMAND = [sys.executable, "-c", "from naively.cli.main import main; main()"]


def read(path):
    return list(messages_in(str(path), pytest.fail))


@pytest.fixture
def model(cli, tmp_path):
    assert cli("mail", "learn", tmp_path / "mail.nb", "--ham", HAM, "--spam", SPAM).status == 0
    return tmp_path / "mail.nb"


@pytest.fixture
def piped(cli, monkeypatch):
    def call(raw, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
        return cli("mail", *arguments)

    return call


def test_the_status_of_one_message_is_its_verdict(model, piped):
    for raw, verdict, status in ((NEW.read_bytes(), "spam", 0), (WANTED, "ham", 1), (b"zzz", "unsure", 2)):
        ran = piped(raw, "check", model)
        assert (ran.status, ran.out.split("\t")[::2]) == (status, [verdict, "-\n"])
    assert piped(NEW.read_bytes(), "check", model, "--spam-cutoff", "1", "-").status == 2


def test_ham_that_quotes_an_mbox_keeps_its_status(model, piped):
    assert piped(b"From a b\n" + WANTED + b"\n" + HAM.read_bytes(), "check", model).status == 1


def test_several_messages(cli, model):
    ran = cli("mail", "check", model, HAM)
    assert ran.status == 0
    assert [line.split("\t")[::2] for line in ran.out.splitlines()] == [
        ["ham", f"{HAM}:{n + 1}"] for n in range(10)
    ]
    ran = cli("mail", "check", model, "absent", NEW)
    assert (ran.status, ran.out[:4], "absent" in ran.err) == (3, "spam", True)


@pytest.mark.parametrize(
    "call",
    ["", "sort M", "check", "check M --nope", "check M --ham-cutoff x", "check M --ham-cutoff 0.999", "check M",
     "check M --spam-cutoff nan", "check absent.nb", "learn M", "learn M --ham - --spam -", "learn M --ham absent"],
)  # fmt: skip
def test_any_error_is_status_3(model, piped, call):
    ran = piped(b"", *(model if word == "M" else word for word in call.split()))
    assert (ran.status, ran.out, ran.err[:6]) == (3, "", "Error:")


def test_the_probability_by_hand():
    spam_filter = SpamFilter.empty()
    texts = {"ham": "tea", "spam": "pills"}
    spam_filter.learn((evidence_of(f"Date: {n}\n\n{texts[c]}".encode()), c) for n in range(10) for c in texts)
    # The classes mirror each other, so the centre is 0. One body token has shares 1.001 and 0.001.
    log_odds = 0.6 * math.log(1001) / 2**0.75 * 10 / 15
    assert spam_filter.scorer().judge(b"\npills", 0.2, 0.99).probability == pytest.approx(
        1 / (1 + math.exp(-log_odds))
    )


def test_the_larger_class_gets_no_advantage():
    random, spam_filter = np.random.default_rng(0), SpamFilter.empty()

    def noise():
        return ("\n" + " ".join(f"w{n}" for n in random.zipf(1.2, 200))).encode()

    spam_filter.learn((evidence_of(noise()), "ham" if n < 10 else "spam") for n in range(200))
    assert (
        0.3 < np.mean([spam_filter.scorer().judge(noise(), 0.2, 0.99).probability for _ in range(30)]) < 0.7
    )


def test_the_index_and_the_counts_give_one_answer(model):
    indexed, loaded = indexed_scorer(model), SpamFilter.load(model).scorer()
    for raw in NEW.read_bytes(), WANTED, "\n! 0 zzzz 奖金 the th thee".encode():
        assert indexed.judge(raw, 0.2, 0.99) == loaded.judge(raw, 0.2, 0.99)


def test_a_damaged_index_gives_no_verdict(cli, model):
    with zipfile.ZipFile(model) as archive:
        last = archive.infolist()[-1]
    raw = bytearray(model.read_bytes())
    raw[last.header_offset + last.compress_size] ^= 1
    model.write_bytes(raw)
    ran = cli("mail", "check", model, NEW)
    assert (ran.status, "damaged" in ran.err) == (3, True)


def test_growing_one_message_at_a_time(model, piped, tmp_path):
    grown = tmp_path / "grown.nb"
    for flag, path in (("--spam", SPAM), ("--ham", HAM)):
        for mail in read(path):
            assert not grown.exists() or piped(NEW.read_bytes(), "check", grown).status == 2
            assert piped(mail.raw, "learn", grown, flag, "-").status == 0
    found, expected = (piped(WANTED, "check", path).out for path in (grown, model))
    assert float(found.split("\t")[1]) == pytest.approx(float(expected.split("\t")[1]), rel=1e-12)


def test_learning_again_moving_and_forgetting(cli, model, piped):
    before, answer = model.read_bytes(), piped(WANTED, "check", model).out
    assert "20 unchanged" in cli("mail", "learn", model, "--ham", HAM, "--spam", SPAM).err
    assert model.read_bytes() == before
    assert "11 ham and 10 spam" in cli("mail", "learn", model, "--ham", NEW, NEW).err
    stamped = piped(NEW.read_bytes(), "filter", model).out.encode()
    assert "1 moved. The filter holds 10 ham and 11 spam" in piped(stamped, "learn", model, "--spam", "-").err
    assert "counts as ham" in cli("mail", "learn", model, "--ham", NEW, "--spam", NEW).err
    assert "1 forgotten" in cli("mail", "learn", model, "--forget", NEW).err
    assert piped(WANTED, "check", model).out == answer
    assert "0 ham and 20 spam" in cli("mail", "learn", model, "--spam", HAM).err
    assert "0 ham and 0 spam" in cli("mail", "learn", model, "--forget", HAM, SPAM).err
    assert "1 ham and 0 spam" in cli("mail", "learn", model, "--ham", NEW).err


def test_a_message_without_words(model, piped):
    assert "1 learned" in piped(b"To: x\n\n", "learn", model, "--ham", "-").err
    assert "1 moved" in piped(b"To: x\n\n", "learn", model, "--spam", "-").err


def test_a_failed_run_changes_nothing(cli, model, tmp_path):
    before = model.read_bytes()
    (tmp_path / "old.gz").write_bytes(gzip.compress(b"a tar archive" + bytes(500)))
    ran = cli("mail", "learn", model, "--spam", NEW, "--ham", tmp_path / "old.gz")
    assert (ran.status, "unpack" in ran.err, model.read_bytes()) == (3, True, before)


def test_other_models_are_refused(cli, golf, tmp_path):
    cli("train", golf, "-o", tmp_path / "golf.nb")
    assert "not a mail filter" in cli("mail", "learn", tmp_path / "golf.nb", "--ham", NEW).err


def test_only_mail_learn_changes_a_filter(cli, model):
    loaded, row = naively.load(model), [{"headers": ["to:"], "subject": ["budget"], "body": ["thanks"]}]
    for change in (
        lambda: loaded.partial_fit(row, ["ham"]),
        lambda: loaded.forget(row, ["ham"]),
        lambda: loaded.merge(loaded),
    ):
        with pytest.raises(naively.ModelError, match="naively mail learn"):
            change()
    damaged = load_model(model)
    damaged.metadata.mail["ham"] = np.zeros(0, np.uint8)
    save_model(damaged, model)
    assert "not those of the messages" in cli("mail", "learn", model, "--ham", NEW).err


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"", b"X-Naively: V\n"),
        (b"no headers\xff", b"X-Naively: V\nno headers\xff"),
        (b"From a b\nTo: x\r\n\r\nhi", b"From a b\nX-Naively: V\r\nTo: x\r\n\r\nhi"),
        (
            b"x-naively : ham\n more\nTo: x\n y\n\nX-Naively: ham\n",
            b"X-Naively: V\nTo: x\n y\n\nX-Naively: ham\n",
        ),
        (b"To: x\n\r\nX-Naively: ham\n\n", b"X-Naively: V\nTo: x\n\r\n\n"),
        (b" stray\nTo: x\n", b" stray\nX-Naively: V\nTo: x\n"),
    ],
)
def test_stamping(raw, expected):
    stamp(io.BytesIO(raw), sink := io.BytesIO(), lambda _: "V")
    assert sink.getvalue() == expected


def nested(depth):
    return b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(depth))


@pytest.mark.parametrize(
    "make",
    [lambda: nested(1000), lambda: b"Content-Type: message/rfc822\n\n" * 1000, lambda: WANTED + b"A" * 9_000_000,
     lambda: b"Content-Type: text/html; " + b'a=";' * 100_000 + b"\n\n" + b"<a <!" * 100_000],
)  # fmt: skip
def test_odd_messages_get_a_verdict_and_come_out_whole(model, piped, make):
    ran = piped(make(), "filter", model)
    header, _, rest = ran.out.encode().partition(b"\n")
    assert (ran.status, rest == make()) == (0, True)
    assert re.fullmatch(rb"X-Naively: \w+; probability=[01]\.\d{6}", header)


@pytest.mark.parametrize(
    ("arguments", "status"), [(["absent.nb"], 0), ([NEW], 0), ([], 3), (["m", "--no"], 3)]
)
def test_the_message_comes_out_whatever_fails(piped, arguments, status):
    ran = piped(b"X-Naively: ham\n" + WANTED, "filter", *arguments)
    assert (ran.status, ran.out.encode(), ran.err[:6]) == (
        status,
        b"X-Naively: unsure; error\n" + WANTED,
        "Error:",
    )


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_output_that_cannot_be_written_is_status_3():
    with open("/dev/full", "wb") as full:
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        ran = subprocess.run(
            [*COMMAND, "mail", "filter", "absent.nb"], input=WANTED, stdout=full, env=buffered
        )
    assert ran.returncode == 3


@pytest.mark.parametrize("action", ["filter", "check"])
def test_a_short_write_is_status_3(model, tmp_path, action):
    resource = pytest.importorskip("resource")
    with open(tmp_path / "out", "wb") as out:
        ran = subprocess.run(
            [*COMMAND, "mail", action, model],
            input=WANTED,
            stdout=out,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
            stderr=subprocess.PIPE,
        )
    assert (ran.returncode, ran.stderr[:6]) == (3, b"Error:")


def test_a_filter_keeps_the_rules_that_it_was_made_with(cli, piped, tmp_path):
    hidden, path = b"To: x\n\nwin\xe2\x81\xa2ner", tmp_path / "old.nb"
    old = SpamFilter.empty()
    old.rules = 1
    old.learn([(evidence_of(hidden, 1), "ham")])
    old.save(path)
    assert "1 moved" in piped(hidden, "learn", path, "--spam", "-").err
    assert "earlier release's rules" in cli("mail", "learn", path, "--ham", NEW).err
    assert SpamFilter.load(path).rules == 1


def test_one_message_loads_nothing_heavy(model):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "mail", "check", model, NEW]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)", ran.stderr))
    assert "email" in loaded
    assert "numpy" not in loaded
    assert not loaded & {"numba", "polars", "scipy", "sklearn", "rich", "typer", "pandas", "narwhals"}


@pytest.mark.parametrize("agent", ["procmail", "maildrop"])
def test_the_documented_rules(agent, model, tmp_path):
    program = Path(sys.executable).with_name("naively")
    if not shutil.which(agent) or not program.exists():
        pytest.skip(f"{agent} or the naively command is not installed")
    for folder in ("Maildir", "Maildir/.Junk"):
        for part in ("cur", "new", "tmp"):
            os.makedirs(tmp_path / folder / part)
    rule = re.search(f"```{agent}\n(.*?)```", (ROOT / "docs" / "mail.md").read_text(), re.DOTALL)[1]
    rule = rule.replace("/usr/local/bin/naively", str(program)).replace("$HOME", str(tmp_path))
    rules = tmp_path / "rules"
    rules.write_text(f'DEFAULT="{tmp_path}/Maildir/"\n{rule}')
    rules.chmod(0o600)
    for raw in (NEW.read_bytes(), b"X-Naively: spam\n" + WANTED):
        subprocess.run([agent, *["-m"] * (agent == "procmail"), rules], input=raw, check=True, cwd=tmp_path)
    [junk], [inbox] = read(tmp_path / "Maildir/.Junk"), read(tmp_path / "Maildir")
    assert junk.raw.startswith(b"X-Naively: spam")
    assert evidence_of(junk.raw) == evidence_of(NEW.read_bytes())
    assert inbox.raw.startswith(b"X-Naively: ham")


def test_an_archive_gets_no_verdict(cli, model, tmp_path):
    (tmp_path / "box").mkdir()
    (archive := tmp_path / "box" / "old.gz").write_bytes(gzip.compress(b"a tar archive" + bytes(500)))
    (tmp_path / "box" / "new.eml").write_bytes(b"Subject: hello\n\nhi\n")
    named, found = (cli("mail", "check", model, path) for path in (archive, archive.parent))
    assert (named.status, named.out) == (3, "")
    assert "unpack it first" in named.err
    assert [line.rpartition("/")[2] for line in found.out.splitlines()] == ["new.eml"]
    assert "old.gz is not mail" in found.err


def test_a_filter_is_not_explained_as_a_table(cli, model):
    assert "mail check" in cli("explain", model, "subject=free").err
