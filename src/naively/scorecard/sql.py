"""A scorecard as one SELECT. The cells are read just as the model's own SQL reads them."""

from collections.abc import Iterable, Sequence

from naively.export.dialects import case, chain, dialect_named
from naively.export.plan import ExportPlan
from naively.export.sql import Query
from naively.scorecard.characteristics import Characteristic

MOST_RANKED = 300
"""Reason codes compare every characteristic with every other."""


def to_sql(
    plan: ExportPlan,
    parts: Sequence[Characteristic],
    table: str,
    dialect: str,
    keep: str | Iterable[str],
    schema: str | None,
    reasons: int,
) -> str:
    query = Query(plan, sql := dialect_named(dialect), table, keep, schema)
    plan.limit("characteristics to rank", len(parts) * bool(reasons), MOST_RANKED)
    points = [f"points{place}" for place in range(len(parts))]
    looked_up = (f"CAST({query.terms.lookup(lookup, 0)} AS BIGINT)" for lookup in plan.lookups)
    total = case([("refused = 0", chain(" + ", [str(int(plan.base[0])), *points]))])
    lost = [f"({part.best}) - {own}" for part, own in zip(parts, points, strict=True)] if reasons else []
    stages = {
        "bins": [f"{query.terms.refused} AS refused", *map("{} AS {}".format, looked_up, points)],
        "summed": [f"{total} AS total", *(f"{loss} AS lost{i}" for i, loss in enumerate(lost))],
        "ranked": ["total", *(f"{_rank(i, len(lost))} AS rank{i}" for i in range(len(lost)))],
    }
    ranks = range(1, reasons + 1)
    codes = [case((f"rank{i} = {n}", sql.text(part.name)) for i, part in enumerate(parts)) for n in ranks]
    return query.text(stages, ["total", *codes], ["score", *(f"reason_{n}" for n in ranks)])


def _rank(own: int, count: int) -> str:
    """How many losses come no later than this one. Of equal losses, the one higher on the card is first."""
    ahead = [case([(f"lost{i} {'>' if i > own else '>='} lost{own}", "1")], "0") for i in range(count)]
    return case([(f"total IS NOT NULL AND lost{own} > 0", chain(" + ", ahead))])
