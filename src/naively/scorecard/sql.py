"""A scorecard as one SELECT. The cells are read just as the model's own SQL reads them."""

from collections.abc import Iterable, Sequence

from naively.export.dialects import call, case, chain, dialect_named
from naively.export.plan import ExportPlan
from naively.export.sql import Query
from naively.scorecard.characteristics import Characteristic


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
    points, count = [f"points{place}" for place in range(len(parts))], len(parts)
    looked_up = (f"CAST({query.terms.lookup(lookup, 0)} AS BIGINT)" for lookup in plan.lookups)
    total = chain(" + ", [str(int(plan.base[0])), *points])
    # A loss and its column's place make one number, so the greatest names the column and ties go to the first.
    losses = [f"({x.best} - {points[i]}) * {count} + {count - 1 - i}" for i, x in enumerate(parts)]
    names, ranks = (
        [f"loss{place}" for place in range(count)],
        [f"rank{n}" for n in range(min(reasons, count))],
    )
    stages = {
        "bins": [f"{query.terms.refused} AS refused", *map("{} AS {}".format, looked_up, points)],
        "summed": [
            f"{case([('refused = 0', total)])} AS total",
            *(map("{} AS {}".format, losses, names) if ranks else ()),
        ],
    }
    for n, rank in enumerate(ranks):
        left = [case([(f"{name} < {ranks[n - 1]}", name)], "0") for name in names] if n else names
        stages[f"ranked{n}"] = ["total", *names, *ranks[:n], f"{call(sql.greatest, left)} AS {rank}"]
    codes = [(str(count - 1 - place), sql.text(part.name)) for place, part in enumerate(parts)]
    answers = [
        case([(f"total IS NOT NULL AND {rank} >= {count}", case(codes, of=f"{rank} % {count}"))])
        for rank in ranks
    ]
    answers += ["NULL"] * (reasons - len(ranks))
    return query.text(stages, ["total", *answers], ["score", *(f"reason_{n + 1}" for n in range(reasons))])
