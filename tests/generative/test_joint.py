import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from scipy import stats

from naively import DataError, NaiveBayes, NaivelyWarning, SettingError

SIZES = {"size": [0.0, 2.5, 4.0, 6.5], "tint": ["pale", "pale", "dark", "dark"]}
SIDES = pd.Series(list("aabb"), name="side")


def sized():
    return NaiveBayes(mode="plain", alpha=0).fit(SIZES, SIDES)


class TestQuery:
    def test_golf_in_every_direction(self, golfer, day):
        assert golfer.query("Outlook") == pytest.approx(
            {"Overcast": 4 / 14, "Rainy": 5 / 14, "Sunny": 5 / 14}
        )
        assert golfer.query("windy", {"play golf": "No"}) == pytest.approx({False: 2 / 5, True: 3 / 5})
        assert golfer.query("Play Golf", day)["Yes"] == pytest.approx(500 / 743)
        assert golfer.query("Humidity", {"Outlook": "Rainy"})["High"] == pytest.approx(
            0.4 * 3 / 9 + 0.6 * 4 / 5
        )

    def test_a_number_is_a_mixture_of_bell_curves(self):
        answer = sized().query("size", quantiles=[0.1, 0.5, 0.975])
        assert answer["mean"] == pytest.approx(3.25)
        assert answer["deviation"] == pytest.approx(np.std(SIZES["size"]))
        for key, level in {"10%": 0.1, "50%": 0.5, "97.5%": 0.975}.items():
            assert stats.norm.cdf(answer[key], [1.25, 5.25], 1.25).mean() == pytest.approx(level)

    def test_each_family_against_scipy(self, plain, mixed):
        rows, given = mixed[0][mixed[1] == "b"], {"kind": "b"}
        logs = np.log(rows["amount"])
        for name, law in {
            "amount": stats.lognorm(logs.std(ddof=0), scale=np.exp(logs.mean())),
            "calls": stats.poisson((rows["calls"].sum() + 1) / len(rows)),
        }.items():
            expected = [law.mean(), law.std(), *law.ppf([0.05, 0.25, 0.5, 0.75, 0.95])]
            assert list(plain.query(name, given).values()) == pytest.approx(expected)
        assert plain.query("score", given)["50%"] == pytest.approx(rows["score"].median(), abs=0.15)
        assert plain.query("reds", given)["mean"] == pytest.approx(rows["reds"].mean(), rel=0.01)
        assert abs(plain.query("joined", given)["mean"] - rows["joined"].mean()) < datetime.timedelta(
            seconds=2
        )
        words = " ".join(rows["note"].dropna()).split()
        assert plain.query("note", given)["great"] == pytest.approx(
            (words.count("great") + 1) / (len(words) + 8)
        )

    def test_a_tuned_model_answers_from_its_plain_counts(self, plain, tuned):
        for name in "kind", "age", "colour":
            given = {"left": "p", "note": "refund", "calls": 3}
            assert tuned.query(name, given) == pytest.approx(plain.query(name, given))

    def test_constants_codes_and_a_nameless_target(self):
        rows = {"class": [10, 2, 2], "k": [7.0] * 3, "none": [None] * 3}
        model = NaiveBayes(mode="plain", alpha=0, families={"class": "categorical"}).fit(rows, [1, 2, 2])
        assert list(model.query("class")) == [2, 10]
        assert model.query("label", {"class": 10}) == {1: 1, 2: 0}
        assert list(model.query("k").values()) == [7, 0, 7, 7, 7, 7, 7]
        with pytest.raises(DataError, match="never saw a value"):
            model.query("none")

    @pytest.mark.parametrize(
        ("column", "given", "message"),
        [
            ("Outlok", None, 'Did you mean "Outlook"'),
            ("Outlook", {"Wind": True}, 'Did you mean "Windy"'),
            ("Outlook", {"Outlook": "Rainy"}, "both asked about and given"),
            ("Outlook", {"Play Golf": "Maybe"}, "no class"),
            ("Outlook", {"Windy": "gusty"}, "^.gusty. in column"),
            ("Windy", {"Outlook": "Overcast", "Play Golf": "No"}, "probability of zero"),
        ],
    )
    def test_refusals(self, golfer, column, given, message):
        with pytest.raises(DataError, match=message):
            golfer.query(column, given)

    def test_what_is_no_evidence_is_said(self, plain):
        with pytest.warns(NaivelyWarning, match='never saw "mauve"'):
            assert plain.query("kind", {"colour": "mauve"}) == plain.query("kind")
        with pytest.warns(NaivelyWarning, match='ignores "id"'):
            plain.query("kind", {"id": 3})
        with pytest.raises(DataError, match='ignores "id"'):
            plain.query("id")
        with pytest.raises(SettingError, match="between 0 and 1"):
            plain.query("age", quantiles=[95])


class TestSample:
    def test_draws_follow_the_queries(self, plain):
        drawn = plain.sample(20_000, {"kind": "c"}, random_state=0)
        assert drawn["kind"].unique().to_list() == ["c"]
        for name in "age", "amount", "calls", "score", "reds":
            law = plain.query(name, {"kind": "c"})
            assert drawn[name].mean() == pytest.approx(law["mean"], abs=0.03 * law["deviation"])
            assert drawn[name].std() == pytest.approx(law["deviation"], rel=0.05)
        for name in "colour", "member":
            shares = dict(drawn[name].value_counts(normalize=True).rows())
            assert shares == pytest.approx(plain.query(name, {"kind": "c"}), abs=0.015)
        words = " ".join(drawn["note"].drop_nulls()).split()
        assert words.count("hello") / len(words) == pytest.approx(
            plain.query("note", {"kind": "c"})["hello"], abs=0.01
        )

    def test_columns_depend_on_each_other_through_the_class(self):
        drawn = sized().sample(2000, random_state=0)
        assert ((drawn["tint"] == "pale") == (drawn["side"] == "a")).all()
        assert (drawn["side"] == "a").mean() == pytest.approx(0.5, abs=0.04)

    def test_rows_can_be_predicted_and_repeated(self, model):
        drawn = model.sample(30, {"age": "41", "member": "yes", "joined": "2020-02-03"}, random_state=1)
        assert drawn.select("age", "member", "joined").unique().rows() == [
            (41, True, datetime.date(2020, 2, 3))
        ]
        assert len(model.predict(drawn)) == 30
        assert model.sample(5, random_state=2).equals(model.sample(5, random_state=2))
        noon = datetime.datetime(2020, 2, 3, 12, 30)
        assert model.sample(1, {"joined": noon})["joined"][0] == noon
        assert model.sample(0).columns == drawn.columns
        with pytest.raises(SettingError):
            model.sample(-1)


HOLES = {"size": [None, 0.5, None], "tint": ["dark", None, None], "other": [1, 2, 3]}
FILLED = {"size": [5.25, 0.5, 3.25], "tint": ["dark", "pale", "dark"], "other": [1, 2, 3]}


class TestFill:
    @pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
    def test_frames_keep_their_type_and_the_original(self, kind):
        given = kind(HOLES)
        filled = sized().fill_missing(given)
        assert type(filled) is type(given)
        assert pl.DataFrame(filled).to_dict(as_series=False) == FILLED
        assert pl.DataFrame(given)["size"].null_count() == 2

    def test_rows_dicts_and_arrays(self):
        model = sized()
        assert model.fill_missing({"tint": "pale"}) == {"tint": "pale", "size": 1.25}
        assert model.fill_missing([[None, "dark"], [0.1, ""]]) == [[5.25, "dark"], [0.1, "pale"]]
        numbers = NaiveBayes(mode="plain").fit([[0.5, 0], [1.5, 1], [10, 90], [11, 91.5]], list("aabb"))
        x = np.array([[np.nan, 90], [1, 0]])
        assert numbers.fill_missing(x).tolist() == [[10.5, 90], [1, 0]]
        assert numbers.fill_missing(sp.coo_array(x)).toarray().tolist() == [[10.5, 90], [1, 0]]

    def test_a_flag_is_spelled_as_its_column_spells_it(self):
        model = NaiveBayes(mode="plain", families="bernoulli").fit({"paid": ["yes", "yes", "no"]}, [1, 1, 1])
        assert model.fill_missing({"paid": ["no", "Yes", ""]}) == {"paid": ["no", "Yes", "Yes"]}

    def test_labels_are_evidence_where_given(self):
        assert sized().fill_missing({"size": [None] * 2, "tint": [None] * 2}, ["a", None])["size"] == [
            1.25,
            3.25,
        ]
        with pytest.raises(DataError, match=r"Row 1.*no class"):
            sized().fill_missing(HOLES, ["a", "z", "b"])

    @pytest.mark.parametrize("library", ["pandas", "polars"])
    def test_types_and_known_cells_are_kept(self, plain, mixed, library):
        table = mixed[0].astype({"colour": "category", "age": "Int32", "member": "boolean"})[::-2].copy()
        table["joined"] = table["joined"].dt.tz_localize("Europe/Oslo")
        table.iloc[0, 3] = None
        if library == "polars":
            given = pl.from_pandas(table)
            filled = plain.fill_missing(given)
            assert filled.schema == given.schema
            filled = filled.to_pandas().set_index(table.index)
        else:
            filled = plain.fill_missing(table)
            assert filled.dtypes.equals(table.dtypes)
        assert filled.isna().sum().loc[lambda holes: holes > 0].index.tolist() == ["note"]
        for name in table:
            known = table[name].notna()
            assert filled[name][known].tolist() == table[name][known].tolist()

    @pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table])
    def test_nanoseconds_and_decimals_are_kept(self, kind):
        times = pd.to_datetime(["2020-01-01 00:00:00.000000001", "2020-01-05 00:00:00.000000001", None])
        table = pd.DataFrame({"at": times, "fee": [Decimal("1.25"), None, Decimal("2.75")]}).set_axis(
            [7, 7, 3]
        )
        model = NaiveBayes(mode="plain").fit(table, [1, 1, 1])
        filled = model.fill_missing(
            kind(table) if kind is pd.DataFrame else kind(table.reset_index(drop=True))
        )
        filled = filled if kind is pd.DataFrame else filled.to_pandas()
        assert filled["at"].tolist() == [*times[:2], pd.Timestamp("2020-01-03")]
        assert filled["fee"].tolist() == [Decimal("1.25"), Decimal("2.00"), Decimal("2.75")]

    def test_a_closed_list_of_categories_is_opened(self):
        rows = {"size": [0.0, 6.0], "tint": ["pale", None]}
        for frame in (
            pd.DataFrame(rows).astype({"tint": "category"}),
            pl.DataFrame(rows, schema_overrides={"tint": pl.Enum(["pale"])}),
        ):
            assert list(sized().fill_missing(frame)["tint"]) == ["pale", "dark"]

    def test_an_empty_column_takes_the_type_of_its_values(self):
        for frame in (
            pd.DataFrame({"size": [0.0], "tint": [np.nan]}),
            pl.DataFrame({"size": [0.0], "tint": [None]}),
        ):
            assert list(sized().fill_missing(frame)["tint"]) == ["pale"]
        frame = pl.DataFrame({"size": [1, None], "tint": ["pale", "dark"]})
        assert sized().fill_missing(frame)["size"].to_list() == [1, 5]
