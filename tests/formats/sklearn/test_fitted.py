"""`from_sklearn` against the models' own answers."""

import math
import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import rulebridge as rb
from rulebridge.model import Between, Compare, values_in
from rulebridge.model import tests_in as parts_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

NUMBERS, CATEGORIES = ["size", "whole", "gappy", "empty"], ["job", "code", "flag"]
JOBS = ["clerk", "self employed", "<0", "01", "rare", "rarer"]


def tree(**options):
    return DecisionTreeClassifier(random_state=0, **options)


def lines(rules):
    return [line for line in str(rules).splitlines() if line.startswith(("if", "otherwise"))]


def frame_of(random, rows, blank):
    def gaps(values, blank=math.nan):
        values[random.random(rows) < 0.15] = blank
        return values

    jobs = random.choice(JOBS, rows, p=[0.4, 0.25, 0.15, 0.14, 0.03, 0.03]).astype(object)
    return pd.DataFrame(
        {
            "size": random.normal(size=rows) * 10.0 ** random.integers(-3, 9),
            "whole": random.integers(-1, 6, rows),
            "gappy": gaps(random.normal(size=rows).round(1)),
            "empty": np.full(rows, math.nan),
            "job": pd.Series(gaps(jobs, blank), dtype=object),
            "code": gaps(random.choice([1.0, 2.0, 7.5, 30.0], rows, p=[0.5, 0.3, 0.17, 0.03])),
            "flag": random.random(rows) < 0.5,
        }
    )


def pipeline_of(random, blank):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    def encoder():
        rare = pick({}, {}, {"min_frequency": 12}, {"max_categories": 3})
        if pick(True, False):
            return OneHotEncoder(
                drop=pick(None, "first", "if_binary"),
                handle_unknown=pick("error", "ignore", "infrequent_if_exist", "warn"),
                sparse_output=pick(True, False),
                **rare,
            )
        unknown = {"handle_unknown": "use_encoded_value", "unknown_value": pick(-1, 99, math.nan)}
        return OrdinalEncoder(encoded_missing_value=pick(math.nan, -2), **pick({}, unknown), **rare)

    def imputer(*strategies, **options):
        return SimpleImputer(
            strategy=pick("most_frequent", "constant", *strategies),
            add_indicator=pick(True, False),
            keep_empty_features=pick(True, False),
            **options,
        )

    def scaler():
        return pick(
            "passthrough",
            StandardScaler(with_mean=pick(True, False), with_std=pick(True, True, False)),
            MinMaxScaler((-1, 3), clip=pick(True, False)),
        )

    def filled(**options):
        return make_pipeline(pick("passthrough", imputer(**options)), encoder())

    numbers = make_pipeline(imputer("mean", "median", np.size), scaler())
    numbers = pick(numbers, numbers, make_pipeline(scaler(), imputer("mean")), scaler())
    selection = pick(NUMBERS, [0, 1, 2, -4], slice(0, 4), slice("size", "empty"), slice(None, 3))
    parts = [
        (numbers, pick(selection, [True] * 4 + [False] * 3, make_column_selector("size|gappy"))),
        (make_pipeline(imputer("mean", missing_values=pick(-1, 2)), scaler()), ["whole"]),
        (filled(missing_values=pick(blank, blank, "clerk")), ["job"]),
        (make_column_transformer((filled(), [1]), (encoder(), [0])), ["flag", "code"]),
        pick(("drop", ["size"]), (encoder(), ["whole"]), ("passthrough", ["code"]), (PCA(), [])),
    ]
    columns = make_column_transformer(
        *parts, remainder=pick("drop", "passthrough"), sparse_threshold=pick(0, 0, 1)
    )
    last = pick(DecisionTreeClassifier, ExtraTreeClassifier)(
        random_state=0, class_weight=pick(None, "balanced"), max_leaf_nodes=pick(None, 8, 30)
    )
    return make_pipeline(columns, pick(None, None, StandardScaler(with_mean=False)), last)


def probes(random, frame, rules):
    """The training rows, then the same with one column on and beside each threshold, or unseen."""
    odd = {name: [] for name in frame}
    for test in (test for rule in rules for test in parts_of(rule.condition)):
        if isinstance(test, Compare | Between) and test.attribute not in ("job", "flag"):
            for cut in values_in(test):
                odd[test.attribute] += [cut, *np.nextafter(float(cut), [-math.inf, math.inf])]
    yield frame
    changes = [(name, values) for name, values in odd.items() if values]
    changes += [("job", ["unseen", "missing_value"]), ("code", [4.0, 0.0]), ("whole", [-7, 0.5])]
    for name, values in [*changes, ("size", [math.nan]), ("whole", [math.nan]), ("empty", [1.0])]:
        many = pd.concat([frame] * 4, ignore_index=True)
        yield many.assign(**{name: random.choice(values, len(many))})


def compare_generated(seed):
    """How many tables were compared. The model itself refuses some."""
    random = np.random.default_rng(seed)
    blank = None if seed % 4 == 0 else math.nan
    frame, model = frame_of(random, 150, blank), pipeline_of(random, blank)
    try:
        model.fit(frame, random.choice(["a", "b", "c"], len(frame)))
    except (ValueError, TypeError):
        return 0
    rules, compared = rb.from_sklearn(model, data=frame if seed % 2 else None), 0
    for rows in probes(random, frame, rules):
        try:
            expected = model.predict(rows)
        except ValueError:
            continue
        assert rules.predict(rows).tolist() == expected.tolist(), f"seed {seed}"
        compared += 1
    return compared


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_generated_pipelines_answer_alike(first):
    assert sum(map(compare_generated, range(first, first + 10))) > 20


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ExtraTreeClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_a_tree_alone_answers_alike_at_its_thresholds(kind, seed):
    random = np.random.default_rng(seed)
    frame = frame_of(random, 200, math.nan).drop(columns=["job", "flag"])
    model = kind(random_state=seed).fit(frame, random.integers(0, 3, 200))
    rules = rb.from_sklearn(model)
    for rows in probes(random, frame, rules):
        rows = rows[list(frame)]
        assert rules.predict(rows).tolist() == model.predict(rows).tolist()


def test_a_double_just_above_the_threshold_rounds_down_to_it():
    model = tree().fit([[1.0], [2.0], [2.0]], ["a", "b", "b"])
    rules = rb.from_sklearn(model, feature_names=["x"])
    assert lines(rules) == ["if x <= 1.5000000596046448 then a [a 1]", "otherwise b [b 2]"]
    assert rules.predict({"x": [1.50000005, 1.50000006]}).tolist() == ["a", "b"]
    assert model.predict([[1.50000005], [1.50000006]]).tolist() == ["a", "b"]


def test_missing_against_present_is_an_is_missing_test():
    model = tree().fit(pd.DataFrame({"x": [1, 2, 3, None, None]}), list("aaabb"))
    assert lines(rb.from_sklearn(model)) in (
        ["if x is missing then b [b 2]", "otherwise a [a 3]"],
        ["if x is not missing then a [a 3]", "otherwise b [b 2]"],
    )


@pytest.mark.parametrize("labels", [[10, 30], [True, False], ["1", "01"], [1.0, 2.0]])
def test_labels_keep_their_type(labels):
    rules = rb.from_sklearn(tree().fit([[0], [1]], labels), target="y")
    assert rules.target == "y"
    assert list(map(repr, rules.predict({"x0": [0, 1]}).tolist())) == list(map(repr, labels))


def test_a_tie_goes_to_the_first_class_and_weights_show_in_the_counts():
    assert lines(rb.from_sklearn(tree().fit([[0], [0]], ["b", "a"]))) == ["otherwise a [a 1, b 1]"]
    weighted = tree(class_weight={"a": 1, "b": 2.5}).fit([[0]] * 3, ["a", "a", "b"])
    assert lines(rb.from_sklearn(weighted)) == ["otherwise b [a 2, b 2.5]"]


def test_each_leaf_keeps_its_counts_until_simplify_merges_them():
    model = tree().fit([[0], [0], [0], [1], [1]], list("aabaa"))
    assert model.get_n_leaves() == 2
    rules = rb.from_sklearn(model)
    assert [own.counts for own in rules.model.outcomes] == [(("a", 2), ("b", 1)), (("a", 2),)]
    assert lines(rb.simplify(rules)) == ["otherwise a [a 4, b 1]"]


@pytest.mark.parametrize(
    ("values", "encoder", "expected"),
    [
        (["own", "rent", "free"], OneHotEncoder(handle_unknown="ignore"), "x = own"),
        ([True, False, False], OneHotEncoder(drop="first"), "x = true"),
        ([3, 1, 2], make_pipeline(SimpleImputer(strategy="median"), OneHotEncoder()), "x = 3"),
        ([date(2024, 1, d) for d in (1, 2, 3)], OneHotEncoder(), "x = 2024-01-01"),
        ([None, "u", "v"], OneHotEncoder(handle_unknown="ignore"), "x is missing"),
    ],
)
def test_rules_use_the_columns_own_values(values, encoder, expected):
    model = make_pipeline(encoder, tree()).fit(pd.DataFrame({"x": values}), [1, 0, 0])
    rules = rb.from_sklearn(model)
    assert rules.predict({"x": values}).tolist() == [1, 0, 0]
    assert (
        rb.diff(rules, rb.parse(f"if {expected} then 1\notherwise 0"), {"x": values}).effect.flips
        == {}
    )


def test_a_boolean_column_is_a_number_unless_the_data_says_otherwise():
    frame = pd.DataFrame({"flag": [True, False, False]})
    model = tree().fit(frame, list("abb"))
    assert rb.from_sklearn(model).predict(frame).tolist() == list("abb")
    assert lines(rb.from_sklearn(model, data=frame))[0].startswith("if flag = false")


def test_a_given_order_of_categories_is_declared():
    levels = ["poor", "fair", "good", "best"]
    model = make_pipeline(OrdinalEncoder(categories=[levels]), tree())
    rules = rb.from_sklearn(model.fit(pd.DataFrame({"rating": levels}), list("aabb")))
    assert "attribute rating: poor < fair < good < best" in str(rules)
    assert lines(rules)[0] == "if rating <= fair then a [a 2]"


def test_blanks_that_the_tree_tells_apart_are_refused():
    frame = pd.DataFrame({"x": pd.Series([None, math.nan, "u"], dtype=object)})
    model = make_pipeline(OneHotEncoder(), tree()).fit(frame, list("abc"))
    with pytest.raises(rb.RulebridgeError, match="tells apart NaN, None in `x`"):
        rb.from_sklearn(model)


def test_none_that_an_imputer_has_let_through_is_followed_with_a_note(notes):
    frame = pd.DataFrame({"x": pd.Series([None, "u", "u"], dtype=object)})
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), tree())
    assert rb.from_sklearn(model.fit(frame, list("abb"))).predict(frame).tolist() == list("abb")
    assert "goes the way of None" in notes.text


def test_a_search_gives_its_best_estimator(loans):
    frame = loans.drop(columns="decision").select_dtypes(exclude="datetime")
    text = make_column_selector(dtype_exclude="number")
    columns = ColumnTransformer(
        [("text", OneHotEncoder(handle_unknown="ignore", sparse_output=False), text)],
        remainder="passthrough",
    ).set_output(transform="pandas")
    search = GridSearchCV(
        make_pipeline(columns, tree()), {"decisiontreeclassifier__max_depth": [2, 5]}, cv=2
    ).fit(frame, loans["decision"])
    rules = rb.from_sklearn(search, target="decision")
    assert rules.predict(loans).tolist() == search.predict(frame).tolist()
    assert rules.recount(loans) == rules


def test_a_tree_deeper_than_the_recursion_limit():
    x = np.arange(1200.0)[:, None]
    model = tree().fit(x, np.arange(1200) % 2)
    assert model.get_depth() > 1000
    assert rb.from_sklearn(model).predict({"x0": x[:, 0]}).tolist() == model.predict(x).tolist()


class Own(DecisionTreeClassifier):
    pass


X, Y = [[0.0, 1.0], [1.0, 0.0], [2.0, 2.0]], [0, 1, 1]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (RandomForestClassifier(2).fit(X, Y), "a RandomForestClassifier cannot"),
        (DecisionTreeRegressor().fit(X, Y), "a DecisionTreeRegressor cannot"),
        (Own().fit(X, Y), "Own cannot"),
        ("tree.pickle", "a str cannot"),
        (tree(), "DecisionTreeClassifier is not fitted"),
        (GridSearchCV(tree(), {}), "no best estimator"),
        (tree().fit(X, [[0, 1], [1, 0], [1, 1]]), "2 outputs"),
        (make_pipeline(PCA(), tree()).fit(X, Y), "has a PCA"),
        (make_pipeline(FunctionTransformer(np.abs), tree()).fit(X, Y), "FunctionTransformer"),
        (make_pipeline(SimpleImputer(), tree().fit(X, Y)), "SimpleImputer is not fitted"),
        (make_pipeline(OneHotEncoder().fit(X), tree().fit(X, Y)), "fitted on 2 columns"),
        (make_pipeline(MinMaxScaler(), OneHotEncoder(), tree()).fit(X, Y), "after it is scaled"),
        (make_pipeline(OrdinalEncoder(dtype="f4"), MinMaxScaler(), tree()).fit(X, Y), "32 bits"),
        (tree().fit(pd.DataFrame(X, columns=["class", "b"]), Y), "needs another name"),
    ],
)
def test_anything_else_is_refused_by_name(model, cause):
    with pytest.raises(rb.RulebridgeError, match=cause):
        rb.from_sklearn(model)


def test_timestamps_as_categories_are_refused():
    frame = pd.DataFrame({"x": pd.to_datetime(["2024-01-01 08:00", "2024-01-01 09:00"])})
    with warnings.catch_warnings(action="ignore"):
        model = make_pipeline(OrdinalEncoder(), tree()).fit(frame, [0, 1])
    with pytest.raises(rb.RulebridgeError, match="cannot hold"):
        rb.from_sklearn(model)


@pytest.mark.parametrize("names", [["a"], ["a", "a"], "ab", ["a", ""], 2, ["b", "a"]])
def test_feature_names_must_fit(names):
    model = tree().fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    with pytest.raises(rb.RulebridgeError, match="feature_names"):
        rb.from_sklearn(model, feature_names=names)
