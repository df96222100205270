"""The class scores as SQL expressions, for lookup, linear and quadratic tables."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from naively.data.keys import by_folded
from naively.export.dialects import Dialect, case, chain, search
from naively.export.plan import ExportPlan, instant_slots, numeric_slots, spellings, strides
from naively.model.marginal import MarginalScorer
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic

# PostgreSQL raises an error where a product overflows or underflows, so factors are kept in range.
# No term passes HUGE, which leaves room to add thousands; one below TINY cannot show in a sum.
HUGE = 1e304
TINY = 1e-100


class Stage:
    """The columns of one subquery. An expression that is asked for twice is computed once."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.names: dict[str, str] = {}

    def __call__(self, expression: str) -> str:
        return self.names.setdefault(expression, f"{self._prefix}{len(self.names) + 1}")

    def columns(self) -> list[str]:
        return [f"{expression} AS {name}" for expression, name in self.names.items()]


class SqlTerms:
    """`cells` converts the row's columns, `inputs` derives slots and transforms from those, and `scores`
    (one a class) and `refused` (1 for a row with an invalid cell) are expressions over `inputs`.
    """

    def __init__(self, plan: ExportPlan, dialect: Dialect, source: str) -> None:
        self._schema, self._sql, self._source = plan.schema, dialect, source
        self._markers, self._blanks = plan.markers, plan.blanks
        self.cells, self.inputs = Stage("cell"), Stage("input")
        self.columns_read: set[int] = set()
        self._slots = {axis: self.inputs(self._slot(axis)) for axis in plan.axes}
        self._never = dialect.number(-math.inf)
        self.scores = [self._score(plan, place) for place in range(len(plan.base))]
        faults = [self._fault(column, least) for column, least in plan.least_numbers().items()]
        self.refused = self.inputs(case([(chain(" OR ", faults), "1")] if faults else [], "0"))

    def refuse_blanks(self, scorer: MarginalScorer) -> None:
        """Also refuse the rows that the library marginalises, which takes a matrix inverse for each."""
        imputer, slots = (
            scorer.imputer,
            {axis.column: f"{x} = {axis.size}" for axis, x in self._slots.items()},
        )

        def are_blank(columns: Iterable[int]) -> list[str]:
            return [slots.get(column) or f"{self.inputs(self._number(column))} IS NULL" for column in columns]

        if scorer.needed.any():
            test = chain(" OR ", are_blank(imputer.columns[scorer.needed].tolist()))
        elif self.columns_read and not imputer.blank_is_evidence.any():
            test = chain(" AND ", are_blank(sorted(self.columns_read)))
        else:
            return
        self.refused = case([(test, "1")], self.refused)

    def _cell(self, column: int) -> str:
        self.columns_read.add(column)
        # Unqualified, a name that SQLite cannot find would be taken for a string.
        return f"{self._source}.{self._sql.name(self._schema.name(column))}"

    def _number(self, column: int) -> str:
        spec, cell = self._schema.spec(column), self._cell(column)
        sql, is_flag = self._sql, spec.kind == "flag" or spec.family == "bernoulli"
        x = sql.as_days(cell) if spec.kind == "date" else sql.as_number(cell, is_flag)
        for value in self._markers.values if spec.kind != "date" else ():
            x = f"nullif({x}, {sql.exact(value)})"
        if texts := ", ".join(map(sql.text, filter(sql.can_hold, self._markers.numbers))):
            x = case([(f"trim(CAST({cell} AS TEXT)) IN ({texts})", "NULL")], x)
        return self.cells(x)

    def _fault(self, column: int, least: float) -> str:
        x = self._number(column)
        infinite = f"abs({x}) = {self._sql.number(math.inf)}"
        return infinite if least < 0 else f"({infinite} OR {x} {'<=' if least else '<'} 0)"

    def _slot(self, axis: Axis) -> str:
        if isinstance(axis, CategoryAxis):
            return self._category_slot(axis)
        x = self._number(axis.column)
        found = search(x, list(map(self._sql.exact, axis.edges.tolist())), list(map(str, range(axis.size))))
        return case([(f"{x} IS NULL", str(axis.size))], found)

    def _category_slot(self, axis: CategoryAxis) -> str:
        """By exact text, then by loose text, then by number or instant: the order in which the library tries."""
        sql, cell = self._sql, self._cell(axis.column)
        key = self.cells(sql.as_key(cell))
        exact = {text: slot for text, slot in spellings(axis).items() if sql.can_hold(text)}
        loose = {form: slot for form, slot in by_folded(axis.keys).items() if axis.keys[slot] in exact}
        found = str(axis.size + 1)
        if (instants := instant_slots(axis)) and (instant := sql.as_instant(cell)):
            branches = [(str(microseconds), str(slot)) for microseconds, slot in instants.items()]
            found = case(branches, found, of=self.cells(instant))
        if numbers := numeric_slots(axis, truth=not sql.has_booleans):
            branches = [(sql.exact(number), str(slot)) for number, slot in numbers.items()]
            found = case(branches, found, of=self.cells(sql.as_numeral(cell)))
        branches = [(sql.text(form), str(slot)) for form, slot in (loose | {"": axis.size}).items()]
        found = case(branches, found, of=sql.loosened(f"coalesce({key}, '') COLLATE {sql.collation}"))
        branches = [
            (sql.text(text), str(slot))
            for text, slot in exact.items()
            if not (
                text.isascii() and text.isprintable() and loose.get(text.lower().replace(" ", "")) == slot
            )
        ]
        found = case(branches, found, of=f"{key} COLLATE {sql.collation}")
        if blanks := ", ".join(map(sql.text, filter(sql.can_hold, self._blanks(axis)))):
            return case([(f"trim({key}) COLLATE {sql.collation} IN ({blanks})", str(axis.size))], found)
        return found

    def _score(self, plan: ExportPlan, place: int) -> str:
        terms = [term for table in plan.quadratics for term in self._quadratic(table, place)]
        for table in plan.linears:
            terms += self._linear(table, place)
            if table.veto is not None and (vetoes := list(self._linear(table.veto, place))):
                terms.append(case([(f"{chain(' + ', vetoes)} > 0", self._never)], "0"))
        terms += [self.lookup(table, place) for table in plan.lookups]
        return chain("\n    + ", [*terms, self._sql.number(plan.base[place])])

    def lookup(self, table: Lookup, place: int) -> str:
        *outer, (last, _) = strides(table)
        index = " + ".join(
            [*(f"{self._slots[axis]} * {stride}" for axis, stride in outer), self._slots[last]]
        )
        return self._sql.pick(index, table.values[..., place].ravel().tolist())

    def _linear(self, table: Linear, place: int) -> Iterator[str]:
        number = self._sql.number
        for row, slopes in enumerate(table.slope):
            slope = slopes[place] if abs(slopes[place]) > TINY * np.abs(slopes).max() else 0.0
            intercept = 0.0 if table.intercept is None else table.intercept[row, place]
            if slope or intercept:
                term = f"{self.inputs(self._linear_input(table, row))} * {number(slope)}"
                yield f"coalesce({term}{f' + {number(intercept)}' if intercept else ''}, 0)"

    def _linear_input(self, table: Linear, row: int) -> str:
        x, exact = self._number(int(table.columns[row])), self._sql.exact
        if table.threshold is not None:
            cut = exact(table.threshold)
            x = case([(f"{x} > {cut}", exact(1)), (f"{x} <= {cut}", exact(0))])
            if table.low is None and table.high is None and table.centre is None:
                return x
        slopes = table.slope[row]
        steepest = float(np.abs(slopes).max()) or 1.0
        reach = HUGE / 10 ** math.ceil(math.log10(max(steepest, 1)))
        low = -reach if table.low is None else max(table.low[row], -reach)
        high = reach if table.high is None else min(table.high[row], reach)
        centre = 0.0 if table.centre is None else table.centre[row]
        moved = f"{x} - {exact(centre)}" if centre else x
        bound = {end: self._sql.number(end) if abs(end) == reach else exact(end) for end in (low, high)}
        branches = [
            (f"{x} < {bound[low]}", self._sql.number(low - centre)),
            (f"{x} > {bound[high]}", self._sql.number(high - centre)),
        ]
        if (slopes % 1).any():
            branches.append((f"abs({moved}) < {self._sql.number(TINY / steepest)}", "0"))
        return case(branches, moved)

    def _quadratic(self, table: Quadratic, place: int) -> Iterator[str]:
        """The log-normal's own `- x` is the same for every class, and is left out."""
        sql = self._sql
        curves = (part[place].tolist() for part in (table.mean, table.scale, table.peak))
        for column, mean, scale, peak in zip(table.columns.tolist(), *curves, strict=True):
            x = self._number(column)
            x = self.inputs(case([(f"{x} > 0", f"ln({x})")]) if table.log else x)
            gap, branches, term = f"({x} - {sql.exact(mean)})", [(f"{x} IS NULL", "0")], sql.number(peak)
            if scale:
                branches.append((f"abs{gap} > {sql.number(min(HUGE**0.5 / scale, HUGE))}", self._never))
                term += f" - power({sql.not_tiny(gap, TINY / scale)} * {sql.number(scale)}, 2)"
            yield case(branches, term)
