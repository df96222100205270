"""`naively mail`. Delivery runs it once a message, so it uses argparse, which loads at once.

The model's modules are imported late, so that `filter` passes mail on even if they cannot be.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from naively.cli.messages import described, pipe_closed, plain_warnings, say
from naively.errors import DataError, ModelError, NaivelyError, SettingError, printable, quoted
from naively.kernels.dispatch import forcing
from naively.mail.mailboxes import STANDARD_INPUT, messages_in
from naively.mail.mime import RULES_VERSION
from naively.mail.stamp import stamp, write_whole
from naively.render.numbers import counted

if TYPE_CHECKING:
    from naively.mail.score import SpamScorer

STATUS = {"spam": 0, "ham": 1, "unsure": 2}
ERROR = 3
HAM_CUTOFF, SPAM_CUTOFF = 0.2, 0.99
NO_VERDICT = "unsure; error"


def command() -> None:
    """Filter spam: learn from mailboxes, check messages, or stamp them on delivery.

    Example: naively mail learn mail.nb --ham Maildir --spam Maildir/.Junk
    """


def main(arguments: Sequence[str]) -> int:
    try:
        with plain_warnings():
            options = _options(arguments)
            return ERROR if options is None else int(options.run(options))
    except SystemExit as end:
        return ERROR if end.code else 0
    except (Exception, KeyboardInterrupt) as error:
        # Python's own status for a crash is 1, which here means ham.
        _report(error)
        try:
            sys.stdout.flush()
        except OSError:
            # Output that cannot be written would change the status when Python tries again on exit.
            pipe_closed()
        return ERROR


def _options(arguments: Sequence[str]) -> argparse.Namespace | None:
    """None for a wrong call, once it is reported and any message that was to be filtered is passed on."""
    try:
        options, others = _parser().parse_known_args(arguments)
        # argparse cannot take paths both before and after a flag.
        for other in others:
            if "paths" not in options or (other.startswith("-") and other != STANDARD_INPUT):
                raise SettingError(
                    f"{quoted(other)} is not expected here. See naively mail {arguments[0]} --help."
                )
            options.paths = [*options.paths, other]
        if "ham_cutoff" in options and not 0 <= options.ham_cutoff <= options.spam_cutoff <= 1:
            raise SettingError(
                f"The cut-offs are {options.ham_cutoff} for ham and {options.spam_cutoff} for spam. "
                "Give probabilities from 0 to 1, with that for ham the lower."
            )
    except SettingError as error:
        if "filter" in arguments and not sys.stdin.isatty():
            stamp(sys.stdin.buffer, sys.stdout.buffer, lambda _: NO_VERDICT)
        _report(error)
        return None
    return options


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message}. See {self.prog} --help.")


def _parser() -> _Parser:
    parser = _Parser(prog="naively mail", description=command.__doc__)
    actions = parser.add_subparsers(required=True, metavar="learn|check|filter")
    places = "a message, a folder, a Maildir, an mbox, or - for standard input"
    for run in (_learn, _check, _filter):
        summary, _, rest = (run.__doc__ or "").partition("\n")
        action = actions.add_parser(
            run.__name__[1:], help=summary, description=summary, epilog=rest, allow_abbrev=False
        )
        action.set_defaults(run=run)
        action.add_argument("model", metavar="MODEL", help="the filter's file")
        if run is _learn:
            for flag, what in (("--ham", "wanted mail"), ("--spam", "spam"), ("--forget", "mail to unlearn")):
                action.add_argument(
                    flag, nargs="+", action="extend", default=[], metavar="PATH", help=f"{what}: {places}"
                )
            continue
        if run is _check:
            action.add_argument(
                "paths", nargs="*", default=[], metavar="PATH", help=f"{places} (the default)"
            )
        for name, side, default in (("ham", "below", HAM_CUTOFF), ("spam", "above", SPAM_CUTOFF)):
            meaning = f"{name} at this probability or {side} (default {default})"
            action.add_argument(f"--{name}-cutoff", type=float, default=default, metavar="P", help=meaning)
    return parser


def _learn(options: argparse.Namespace) -> int:
    """Learn messages, and create the model if there is none.

    A message that is known changes nothing, and one given as the other class moves.
    Example: naively mail learn mail.nb --ham Maildir --spam junk.mbox
    """
    from naively.mail.filter import SpamFilter
    from naively.mail.score import FEWEST_MESSAGES
    from naively.model.persistence import locked

    # Of two classes given for one message the later holds, and losing ham is the worse mistake.
    given = {None: options.forget, "spam": options.spam, "ham": options.ham}
    paths = [path for group in given.values() for path in group]
    if not paths:
        raise SettingError("Name the mail to learn with --ham PATH or --spam PATH; - is standard input.")
    if paths.count(STANDARD_INPUT) > 1:
        raise SettingError("Standard input can be read only once. Give - for one class.")
    with locked(options.model):
        exists = os.path.exists(options.model)
        spam_filter = SpamFilter.load(options.model) if exists else SpamFilter.empty()
        outcomes = spam_filter.learn_mailboxes(given)
        if not exists and not any(spam_filter.sizes):
            raise DataError("There are no messages to learn, so no model was made. Check the paths.")
        if outcomes.keys() - {"unchanged"}:
            spam_filter.save(options.model)
    ham, spam = spam_filter.sizes
    done = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) or "nothing changed"
    say(
        f"Read {counted(outcomes.total(), 'message')}: {done}. The filter holds {ham:,} ham and {spam:,} spam."
    )
    if min(ham, spam) < FEWEST_MESSAGES:
        say(f'It answers "unsure" until it has {FEWEST_MESSAGES} of each.')
    if spam_filter.rules < RULES_VERSION and outcomes["learned"]:
        say("It reads mail by an earlier release's rules. For today's, learn your mail into a new file.")
    return 0


def _check(options: argparse.Namespace) -> int:
    """Print each message's verdict, probability of spam and source.

    For one message, or the first on standard input, the exit status is 0 for spam, 1 for ham and 2 for
    unsure. For several it is 0. Any error gives 3.
    Example: naively mail check mail.nb message.eml
    """
    errors: list[Exception] = []
    paths, verdicts = options.paths or [STANDARD_INPUT], []
    with forcing("numpy"):
        scorer = _opened(options.model)
        for path in paths:
            for source, raw in messages_in(path, errors.append):
                name, probability = scorer.judge(raw, options.ham_cutoff, options.spam_cutoff)
                line = f"{name}\t{probability!r}\t{printable(source)}\n"
                write_whole(sys.stdout.buffer, line.encode(sys.stdout.encoding, "backslashreplace"))
                verdicts.append(name)
    sys.stdout.flush()
    for error in errors:
        _report(error)
    if errors:
        return ERROR
    if not verdicts:
        raise DataError("There is no message to check. Name a file or a mailbox, or pipe a message in.")
    # A delivered message that quotes an mbox reads as several, and must not get the status of spam.
    return STATUS[verdicts[0]] if len(verdicts) == 1 or paths == [STANDARD_INPUT] else 0


def _filter(options: argparse.Namespace) -> int:
    """Copy a message from standard input to standard output, with its verdict in the header X-Naively.

    If there can be no verdict, the header says "unsure; error" and the exit status is still 0.
    Example: naively mail filter mail.nb < message.eml
    """
    errors = []

    def verdict_of(raw: bytes) -> str:
        try:
            with forcing("numpy"):
                verdict = _opened(options.model).judge(raw, options.ham_cutoff, options.spam_cutoff)
        except Exception as error:
            errors.append(error)
            return NO_VERDICT
        return f"{verdict.name}; probability={verdict.probability:.6f}"

    stamp(sys.stdin.buffer, sys.stdout.buffer, verdict_of)
    for error in errors:
        _report(error)
    return 0


def _opened(path: str) -> "SpamScorer":
    from naively.mail.token_index import indexed_scorer

    if not os.path.exists(path):
        raise ModelError(f"{printable(path)} does not exist. Make it with `naively mail learn`.")
    if (scorer := indexed_scorer(path)) is not None:
        return scorer
    from naively.mail.filter import SpamFilter

    return SpamFilter.load(path).scorer()


def _report(error: BaseException) -> None:
    if sys.stderr is not None and not isinstance(error, BrokenPipeError):
        known = described(error) if isinstance(error, OSError) else error
        with suppress(OSError):
            say(f"Error: {known if isinstance(error, NaivelyError | OSError) else repr(error)}")
