"""A scorecard as a PMML 4.4 `Scorecard`, in which a row takes the first attribute whose predicate holds."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from naively.data.cell_parser import from_days
from naively.errors import ModelError, quoted
from naively.export.plan import ExportPlan, spellings
from naively.scorecard.characteristics import Characteristic
from naively.tables.axes import Axis, CategoryAxis
from naively.version import __version__

NAMESPACE = "http://www.dmg.org/PMML-4_4"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TYPES = {
    "category": ("categorical", "string"),
    "flag": ("categorical", "boolean"),
    "date": ("continuous", "dateTime"),
    "number": ("continuous", "double"),
}


def to_pmml(plan: ExportPlan, parts: Sequence[Characteristic], reasons: int, description: str) -> str:
    if not parts:
        raise ModelError("No column carries evidence, and a PMML scorecard needs one. Train on more rows.")
    root = Element("PMML", xmlns=NAMESPACE, version="4.4")
    _add(_add(root, "Header", description=description), "Application", name="naively", version=__version__)
    axes = {axis.column: axis for axis in reversed(plan.axes)}
    dictionary = _add(root, "DataDictionary", numberOfFields=len(axes))
    card = _add(
        root,
        "Scorecard",
        functionName="regression",
        initialScore=int(plan.base[0]),
        useReasonCodes="true" if reasons else "false",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="max",
    )
    inputs, outputs, names = _add(card, "MiningSchema"), _add(card, "Output"), set()
    for column, axis in sorted(axes.items()):
        names.add(name := plan.schema.name(column))
        optype, data_type = _TYPES[_kind(plan, axis)]
        field = _add(dictionary, "DataField", name=name, optype=optype, dataType=data_type)
        blanks = plan.blanks(axis) if isinstance(axis, CategoryAxis) else plan.markers.numbers
        for blank in dict.fromkeys(["", *blanks]):
            _add(field, "Value", value=blank, property="missing")
        _add(inputs, "MiningField", name=name)

    def output(name: str, **attributes: object) -> None:
        while name in names:
            name += "_"
        _add(outputs, "OutputField", name=name, **attributes)

    output("score", feature="predictedValue", optype="continuous", dataType="double")
    for rank in range(1, reasons + 1):
        output(f"reason_{rank}", feature="reasonCode", rank=rank, optype="categorical", dataType="string")
    characteristics = _add(card, "Characteristics")
    for part in parts:
        element = _add(
            characteristics, "Characteristic", name=part.name, reasonCode=part.name, baselineScore=part.best
        )
        # "Any other value" is the last slot of its axis, so every cell that it must not catch comes before it.
        for cell in part.cells():
            tests = [x for axis, slot in zip(part.axes, cell, strict=True) for x in _tests(plan, axis, slot)]
            _add(element, "Attribute", partialScore=int(part.points[cell])).append(_joined("and", tests))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _kind(plan: ExportPlan, axis: Axis) -> str:
    return "category" if isinstance(axis, CategoryAxis) else plan.schema.spec(axis.column).kind


def _tests(plan: ExportPlan, axis: Axis, slot: int) -> list[Element]:
    """The predicates that all hold of a value in this slot."""

    def test(operator: str, **value: object) -> Element:
        return _add(None, "SimplePredicate", field=plan.schema.name(axis.column), operator=operator, **value)

    if slot == axis.size:
        return [test("isMissing")]
    if isinstance(axis, CategoryAxis) and slot < axis.size:
        ways = spellings(CategoryAxis(axis.column, [axis.keys[slot]])) or [axis.keys[slot]]
        return [_joined("or", [test("equal", value=way) for way in ways])]
    if isinstance(axis, CategoryAxis):
        return [test("isNotMissing")]
    kind, edges = _kind(plan, axis), axis.edges.tolist()
    if kind == "flag":
        flags = [
            name for value, name in enumerate(("false", "true")) if sum(x <= value for x in edges) == slot
        ]
        return [_joined("or", [test("equal", value=name) for name in flags]) if flags else Element("False")]
    ends = [("greaterOrEqual", slot - 1), ("lessThan", slot)]
    return [
        test(operator, value=from_days(edges[place]).isoformat() if kind == "date" else repr(edges[place]))
        for operator, place in ends
        if 0 <= place < len(edges)
    ] or [test("isNotMissing")]


def _joined(operator: str, tests: list[Element]) -> Element:
    compound = Element("CompoundPredicate", booleanOperator=operator)
    compound.extend(tests)
    return compound if len(tests) > 1 else tests[0]


def _add(parent: Element | None, tag: str, **attributes: object) -> Element:
    texts = {name: str(value) for name, value in attributes.items()}
    for text in filter(_NOT_XML.search, texts.values()):
        raise ModelError(
            f"XML cannot hold a character of {quoted(text)}. Remove it from the data, and train again."
        )
    return Element(tag, texts) if parent is None else SubElement(parent, tag, texts)
