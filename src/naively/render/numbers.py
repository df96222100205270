"""Numbers as a person would write them."""

import math

_LOG_TEN = math.log(10)


def figure(number: float, digits: int = 3) -> str:
    """At least `digits` significant digits, with no exponent unless the number is tiny or huge."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.0f}"
    return f"{number + 0.0:.{digits}g}".replace("e-0", "e-")


def exact(number: float) -> str:
    """A user's own number, or a count: all the digits that a person would have typed."""
    return figure(number, 7) if abs(number) < 10_000 else f"{number:,.10g}"


def from_log(logarithm: float, digits: int = 3) -> str:
    """The figure of a number that may be too small or too large for a float."""
    if math.isinf(logarithm):
        return "0" if logarithm < 0 else "∞"
    if abs(logarithm) < 700:
        number = math.exp(logarithm)
        return f"{number:#.{digits}g}".removesuffix(".") if 1e-4 <= number < 9.5 else figure(number, digits)
    exponent, rest = divmod(logarithm / _LOG_TEN, 1)
    return f"{figure(10**rest, digits)}e{exponent:+.12g}" if abs(exponent) < 1e12 else f"10^({exponent:.3g})"


def percent(probability: float) -> str:
    """Only certainty is written as 0% or 100%."""
    if 0 < probability < 0.0005:
        return "<0.1%"
    if 0.9995 <= probability < 1:
        return ">99.9%"
    return f"{probability:.0%}" if probability in (0, 1) else f"{probability:.1%}"


def times(log_odds: float) -> str:
    """What a reason does to the odds."""
    size = abs(log_odds)
    shown = f"{math.exp(size):.2f}" if size < 0.093 else from_log(size, 2)
    if 13.8 < size < 700:
        shown = f"{math.exp(size):.0e}".replace("e+0", "e+")
    return f"{'÷' if log_odds < 0 else '×'}{shown}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{exact(count)} {noun if count == 1 else plural or noun + 's'}"
