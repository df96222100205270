"""Build long SQL expressions as shallow trees, since every engine limits their depth."""

from collections.abc import Callable, Iterable, Sequence

FAN_OUT = 24


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", of: str = "") -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    if not whens:
        return otherwise
    return f"CASE {of + ' ' if of else ''}{whens}{'' if otherwise == 'NULL' else ' ELSE ' + otherwise} END"


def chain(operator: str, parts: Sequence[str]) -> str:
    return _tree(parts, lambda group: f"({operator.join(group)})")


def call(function: str, parts: Sequence[str]) -> str:
    """For an associative function, which is never given just one argument."""
    return _tree(parts, lambda group: f"{function}({', '.join(group)})")


def _tree(parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    while len(parts) > 1:
        groups = [parts[start : start + FAN_OUT] for start in range(0, len(parts), FAN_OUT)]
        parts = [join(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]


def search(x: str, cuts: Sequence[str], results: Sequence[str]) -> str:
    """`results[i]`, where i is how many of the rising `cuts` are at most x."""
    if not cuts:
        return results[0]
    step = -(-len(results) // FAN_OUT)
    starts = range(0, len(results), step)
    parts = [search(x, cuts[start : start + step - 1], results[start : start + step]) for start in starts]
    tests = [f"{x} < {cuts[start - 1]}" for start in starts[1:]]
    return case(zip(tests, parts[:-1], strict=True), parts[-1])
