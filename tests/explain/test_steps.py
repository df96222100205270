import math
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import norm

from naively import ModelError, NaiveBayes

TEXTS = ["cheap cheap pills", "buy pills now", "see you soon", "see the pills", "lunch soon"]
SORTS = ["spam", "spam", "ham", "ham", "work"]


def products(why, row=0):
    """Each class's line of the product, multiplied out again, and the result that it claims."""
    section = why.steps(row, markdown=True).split("### 3")[1].split("### 4")[0]
    found = {}
    for label, factors, result in re.findall(r"^- (.+?): (.+) = (\S+)$", section, re.MULTILINE):
        logs = []
        for factor in factors.replace(",", "").split(" × "):
            base, _, power = factor.partition("^")
            top, _, bottom = base.strip("()").partition("/")
            value = float(top) / float(bottom or 1)
            logs.append(float(power or 1) * math.log(value) if value else -math.inf)
        found[label] = math.exp(sum(logs)), float(result.replace(",", ""))
    return found


def assert_the_working_is_true(model, rows):
    why, joint = model.explain(rows), np.exp(model.predict_joint_log_proba(rows))
    for row in range(len(why)):
        found = products(why, row)
        assert len(found) == len(model.classes_)
        for label, expected in zip(model.classes_, joint[row], strict=True):
            assert found[str(label)][0] == pytest.approx(expected, rel=0.04, abs=0)
            assert found[str(label)][1] == pytest.approx(expected, rel=0.006, abs=0)


def test_golf_as_a_teacher_writes_it(golfer, day):
    steps = golfer.explain(day).steps()
    assert "Yes: 2/9 × 2/9 × 6/9 × 6/9 × 9/14 = 0.0141" in steps
    assert "No:  3/5 × 2/5 × 1/5 × 2/5 × 5/14 = 0.00686" in steps
    assert "0.0141 / 0.0210 = 0.673" in steps
    assert re.search(r"→ +Rainy +2 +3 +2/9 +3/5", steps)
    assert all(
        f"The {word}" in steps
        for word in ["prior: how", "likelihoods: how", "evidence: how", "posterior: how"]
    )
    assert steps.endswith("Play Golf is Yes, with probability 67.3%.")


def test_the_written_factors_multiply_to_the_score(model, mixed):
    assert_the_working_is_true(model, mixed[0][:12])


@pytest.mark.parametrize("alpha", [0.5, 1])
@pytest.mark.parametrize("events", ["multinomial", "bernoulli", "complement"])
def test_every_event_model_of_text(events, alpha):
    model = NaiveBayes(mode="plain", alpha=alpha, text={"event_model": events}).fit(TEXTS, SORTS)
    assert_the_working_is_true(model, ["cheap pills pills zork", "zork", "see you"])
    assert "never seen: zork" in model.explain("cheap zork").steps()


@pytest.mark.parametrize("events", ["multinomial", "bernoulli", "complement"])
def test_text_without_smoothing_shows_no_nan(events):
    model = NaiveBayes(mode="plain", alpha=0, text={"event_model": events}).fit(TEXTS, SORTS)
    why = model.explain(["cheap pills", "cheap lunch", "soon"])
    assert not re.search(r"\bnan\b", str(why) + why._repr_html_() + "".join(map(why.steps, range(3))))


@pytest.mark.parametrize("family", ["multinomial", "complement", "bernoulli", "gaussian"])
def test_many_columns_are_lumped(family):
    x = np.random.default_rng(0).poisson(0.7, (40, 50))
    model = NaiveBayes(mode="plain", families=family).fit(x, np.arange(40) % 2)
    assert_the_working_is_true(model, x[:2])
    assert "multiplied into one factor" in model.explain(x[:1]).steps()


def test_smoothing_weights_and_skipped_cells_are_visible():
    rows = {"drink": ["tea", "tea", "jam", "jam"], "size": [1, 2, 3, 5.0], "same": ["x"] * 4}
    model = NaiveBayes(mode="plain").fit(rows, list("aaab"), sample_weight=[1, 1, 1, 0.5])
    steps = model.explain({"drink": "tea"}).steps()
    for part in [
        "(2+1)/(3+2)",
        "(0+1)/(0.5+2)",
        "3/5 × 3/3.5",
        "by their weights",
        "size is missing",
        '"same"',
    ]:
        assert part in steps


def test_a_bell_curve_shows_mean_deviation_and_density():
    model = NaiveBayes(mode="plain").fit({"x": [0.0, 4, 10, 12]}, list("aabb"))
    steps = model.explain({"x": 3}).steps()
    assert re.search(rf"a +2 +2 +0\.5 +{norm.pdf(3, 2, 2):.3f}", steps)


def test_many_classes_and_values_are_cut_short():
    labels = np.arange(300) % 30
    model = NaiveBayes(mode="plain").fit({"town": [f"t{i % 60}" for i in range(300)]}, labels)
    steps = model.explain({"town": "t59"}).steps()
    assert all(part in steps for part in ["the other 26", "more values", "→  t59", "class is 29"])


def tables_of(steps):
    """The captioned tables of a calculation, each as its lines by class."""
    for caption, head, *lines in (
        b.splitlines() for b in steps.split("\n\n") if re.search(r"total +factor", b)
    ):
        cells = [re.split(r"  +", line.strip()) for line in lines]
        yield caption, {name: dict(zip(head.split(), rest, strict=False)) for name, *rest in cells}


def test_each_tuned_line_follows_from_the_numbers_beside_it(tuned, mixed):
    why, sorts = tuned.explain(mixed[0][:10]), set()
    for caption, lines in (table for row in range(10) for table in tables_of(why.steps(row))):
        pooled = lines.pop("all classes", None)
        for line in lines.values():
            figures = {name: float(text.replace(",", "")) for name, text in line.items() if name != "counts"}
            assert figures["factor"] == pytest.approx(math.exp(figures["total"]), rel=0.007)
            sorts |= set(line)
            if "weight" in line:
                total = figures["weight"] * figures["evidence"] + figures["correction"]
                assert figures["total"] == pytest.approx(total, abs=0.003 + abs(figures["evidence"]) / 2000)
            if "slope" in line:
                total = figures["slope"] * float(caption.rpartition("= ")[2]) + figures["intercept"]
                assert figures["total"] == pytest.approx(total, abs=0.005)
            if pooled and (share := Fraction(pooled["counts"])):
                count, rows = map(int, line["counts"].split("/"))
                assert figures["evidence"] == pytest.approx(
                    math.log((count + share) / (rows + 1) / share), abs=6e-4
                )
    assert sorts >= {"counts", "evidence", "weight", "correction", "slope", "total"}


def test_tuned_counts_and_weights_are_those_of_the_rows_and_the_summary(tuned, mixed):
    table, y = mixed
    weight = next(term["weight"] for term in tuned.describe()["terms"] if term["name"] == "left & right")
    steps = tuned.explain({"left": "q", "right": "r"}).steps()
    lines = dict(tables_of(steps))["left is q and right is r"]
    alike = (table["left"] == "q") & (table["right"] == "r")
    for label in "abc":
        assert lines[label]["counts"] == f"{(alike & (y == label)).sum()}/{(y == label).sum()}"
        assert lines[label]["weight"] == f"{weight:.3f}"


def test_a_model_that_has_learned_since_is_not_mixed_in(golfer, day):
    why = golfer.explain(day)
    golfer.partial_fit([day], ["No"])
    with pytest.raises(ModelError, match="has changed"):
        why.steps()
