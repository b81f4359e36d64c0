"""The printed models of Weka, scikit-learn and wittgenstein."""

import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

import rulebridge as rb
from tests.helpers.paths import SHARED

PEERS = SHARED / "peer-output"
needs_peers = pytest.mark.skipif(not PEERS.is_dir(), reason="no public data")

JRIP = """\
JRIP rules:
===========

(cash flow = <0) and (age (years) >= 16) => risk=>50K (14.0/5.0)
(cash flow = 0<=X<200) and (grade = 2) => risk=>50K (2.5/0.0)
 => risk=low (81.0/18.0)

Number of Rules : 3
"""
PART = """\
PART decision list
------------------

cash flow = <0 AND
age (years) > 16: high (14.25/5.1)

grade != 2: low (9.0)

: high (4.0/1.0)

Number of Rules  : \t3
"""
J48 = """\
J48 pruned tree
------------------

cash flow = <0
|   age (years) <= 16: low (5.5/2.0)
|   age (years) > 16: high (10.0/4.25)
cash flow = none: low (40.0/5.0)
cash flow = 0<=X<200: high (0.0)

Number of Leaves  : \t4

Size of the tree : \t6
"""
RUN = """\
=== Run information ===

Scheme:       weka.classifiers.trees.J48 -C 0.25 -M 2
Relation:     loans

=== Classifier model (full training set) ===

{}

Time taken to build model: 0.01 seconds

=== Confusion Matrix ===

  a  b   <-- classified as
 38  4 |  a = low
  7  6 |  b = high
"""
TREE = """\
|--- cash flow_<0 <= 0.50
|   |--- weights: [1.00, 9.00] class: low
|--- cash flow_<0 >  0.50
|   |--- age (years) <= 16.50
|   |   |--- weights: [0.00, 2.50] class: low
|   |--- age (years) >  16.50
|   |   |--- weights: [7.00, 1.00] class: high
"""
RIPPER = "[[cashflow=<0 ^ age(years)=18.0-24.0] V\n[cashflow=noaccount ^ grade=2]]\n"
SAMPLES = [
    ("weka", JRIP),
    ("weka", PART),
    ("weka", J48),
    ("sklearn", TREE),
    ("wittgenstein", RIPPER),
]
DATA = pd.DataFrame(
    {
        "cash flow": ["<0", "0<=X<200", "none", "no account"],
        "age (years)": [10, 20, 30, None],
        "grade": ["1", "2", "2+", "A"],
    }
)


def lines(rules):
    return [line for line in str(rules).splitlines() if line.startswith(("if", "otherwise"))]


def refusal(text, format, **options):
    with pytest.raises(rb.RulebridgeError) as caught:
        rb.parse(text, format, **options)
    return str(caught.value)


def test_jrip():
    rules = rb.parse(JRIP, "weka")
    assert rules.target == "risk"
    assert lines(rules) == [
        'if "cash flow" = "<0" and "age (years)" >= 16 then ">50K"',
        'if "cash flow" = "0<=X<200" and grade = 2 then ">50K"',
        "otherwise low",
    ]
    assert "# In Weka: 14 rows, 5 of other classes\nif" in str(rules)


def test_data_tells_that_values_which_look_like_numbers_are_text():
    assert 'grade = "2"' in str(rb.parse(JRIP, "weka", data=DATA))


def test_part_with_the_counts_that_two_classes_allow():
    assert lines(rb.parse(RUN.format(PART), "weka")) == [
        'if "cash flow" = "<0" and "age (years)" > 16 then high [low 5.1, high 9.15]',
        "if grade != 2 then low [low 9]",
        "otherwise high [low 1, high 3]",
    ]


def test_j48_gives_the_commonest_class_on_a_missing_value_and_says_so(notes):
    rules = rb.parse(RUN.format(J48), "weka")
    assert lines(rules) == [
        'if "cash flow" = "<0" and "age (years)" <= 16 then low [low 3.5, high 2]',
        'if "cash flow" = "<0" and "age (years)" > 16 then high [low 4.25, high 5.75]',
        'if "cash flow" = none then low [low 35, high 5]',
        'if "cash flow" = "0<=X<200" then high',
        "otherwise low",
    ]
    for loss in ("six decimals", "missing value"):
        assert loss in notes.text
        assert loss in " ".join(rules.model.header)


def test_a_subtree_may_be_printed_apart():
    above, below = (
        "|   age (years) <= 16: low (5.5/2.0)\n",
        "|   age (years) > 16: high (10.0/4.25)\n",
    )
    marked = J48.replace("<0\n" + above + below, "<0: [S1]\n")
    apart = marked.replace("Number", f"Subtree [S1]\n\n{above[4:]}{below[4:]}\nNumber")
    assert rb.parse(apart, "weka") == rb.parse(J48, "weka")
    assert "<rules>:4:" in refusal(marked, "weka")


def test_a_single_leaf():
    text = "J48 pruned tree\n------------------\n: mid (20.0)\n\nNumber of Leaves  : \t1\n"
    assert lines(rb.parse(text, "weka")) == ["otherwise mid [mid 20]"]


def test_data_names_the_target_and_counts_for_many_classes():
    rules = rb.parse(J48, "weka", data=DATA.assign(risk=["low", "high", "mid", "low"]))
    assert rules.target == "risk"
    assert lines(rules)[-1] == "otherwise low [low 1]"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("JRIP rules:\n(c = (p) and (q)) => y=a (1.0/0.0)\n=> y=b (1.0/0.0)", "(p) and (q)"),
        ("PART decision list\nc = x = y: a (1.0)\n: b (1.0)", "x = y"),
        ("PART decision list\nc = x: y: a (1.0)\n: b (1.0)", "x: y"),
    ],
)
def test_a_line_with_two_readings_needs_the_data(text, value):
    assert ":2:" in refusal(text, "weka")
    data = {"c": [value, "z"]}
    assert rb.parse(text, "weka", data=data).predict(data).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (JRIP + J48, "a second model"),
        ("Scheme: weka.classifiers.meta.FilteredClassifier\n" + J48, "inside another classifier"),
        (PART.replace("grade != 2: low (9.0)", ""), "number of rules above is 2"),
        (J48.replace("> 16", "> 17"), "do not make up one split"),
        (JRIP.replace(">= 16", ">= old"), "is not a test"),
        (JRIP.replace("14.0/5.0", "4.0/5.0"), "a class and its rows"),
        (
            "J48 pruned tree\n" + "".join("|   " * i + "x <= 1\n" for i in range(300)),
            "200 levels",
        ),
    ],
    ids=range(7),
)
def test_weka_refusals(text, cause):
    assert cause in refusal(text, "weka")


def test_tree_text_with_and_without_data():
    assert lines(rb.parse(TREE, "sklearn", data=DATA)) == [
        'if "cash flow" != "<0" or "cash flow" is missing then low [high 1, low 9]',
        'if "cash flow" = "<0" and "age (years)" <= 16.5 then low [low 2.5]',
        "otherwise high [high 7, low 1]",
    ]
    assert lines(rb.parse(TREE, "sklearn"))[0] == (
        'if "cash flow_<0" <= 0.5 then low [high 1, low 9]'
    )


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a b": generator.integers(-9, 9, 200),
            "job": generator.choice(np.array(["x_y", "x", "<= 1", np.nan], object), 200),
            "job_q": generator.choice(["z", "w"], 200),
            "code": generator.choice([1, 5, 10], 200),
            "flag": generator.random(200) < 0.5,
            "class": generator.choice([10, 30, 50], 200),
        }
    )


@pytest.mark.parametrize("options", [{}, {"show_weights": True, "spacing": 1, "decimals": 4}])
@pytest.mark.parametrize("encoding", ["get_dummies", "dummy_na", "OneHotEncoder"])
def test_dummies_become_their_columns(table, encoding, options):
    nominal, inputs = ["job", "job_q", "code"], table.drop(columns="class")
    if encoding == "OneHotEncoder":
        encoder = OneHotEncoder(sparse_output=False)
        steps = make_column_transformer((encoder, nominal), remainder="passthrough")
        encoded = make_pipeline(steps).set_output(transform="pandas").fit_transform(inputs)
    else:
        encoded = pd.get_dummies(inputs, columns=nominal, dummy_na=encoding == "dummy_na")
    model = DecisionTreeClassifier(random_state=0).fit(encoded, table["class"])
    text = export_text(model, feature_names=list(encoded), max_depth=99, **options)
    rules = rb.parse(text, "sklearn", data=table)
    assert rules.predict(table).tolist() == model.predict(encoded).tolist()
    assert rules.recount(table) == rules
    bare = rb.parse(text, "sklearn")
    assert bare.predict(encoded).tolist() == model.predict(encoded).tolist()


def test_numbered_features_are_the_datas_columns_in_order(table, notes):
    data = table[["class", "a b", "code"]]
    model = DecisionTreeClassifier(max_depth=4).fit(data.to_numpy()[:, 1:], data["class"])
    rules = rb.parse(export_text(model), "sklearn", data=data)
    assert rules.predict(data).tolist() == model.predict(data.to_numpy()[:, 1:]).tolist()
    assert "in their order" in notes.text
    assert "feature_0" in rb.parse(export_text(model), "sklearn").model.inputs


def test_an_infinite_threshold_splits_missing_from_present():
    model = DecisionTreeClassifier().fit([[1], [2], [np.nan]], ["a", "a", "b"])
    assert lines(rb.parse(export_text(model), "sklearn")) == [
        "if feature_0 is not missing then a",
        "otherwise b",
    ]


def test_weights_of_a_class_that_no_leaf_names_are_left_out(notes):
    text = TREE.replace("] class", ", 0.50] class")
    assert lines(rb.parse(text, "sklearn"))[-1] == "otherwise high"
    assert "weights are left out" in notes.text


def test_tree_text_refusals(table):
    x, y = table[["a b", "code"]], table["class"]
    cut_short = refusal(export_text(DecisionTreeClassifier().fit(x, y), max_depth=1), "sklearn")
    assert "left out this branch" in cut_short
    assert "max_depth=tree.get_depth()" in cut_short
    assert "regression" in refusal(export_text(DecisionTreeRegressor().fit(x, y)), "sklearn")
    for feature, cause in [
        ("num__age (years)", "neither a column"),
        ("grade", "what they stand for"),
        ("age (years)_2", "like a dummy"),
    ]:
        assert cause in refusal(TREE.replace("age (years)", feature), "sklearn", data=DATA)
    twice = {"a": ["b_c"], "a_b": ["c"], "age (years)": [1]}
    assert "any of" in refusal(TREE.replace("cash flow_<0", "a_b_c"), "sklearn", data=twice)


@pytest.mark.parametrize(
    "text",
    [RIPPER, (flat := RIPPER.replace(" ^ ", "^").replace("\n", " ")), f"<Ruleset {flat[:-1]}>"],
)
def test_wittgenstein_gets_its_spaces_back_from_the_data(text):
    assert lines(rb.parse(text, "wittgenstein")) == [
        'if cashflow = "<0" and 18 < "age(years)" <= 24 then true',
        "if cashflow = noaccount and grade = 2 then true",
        "otherwise false",
    ]
    assert lines(rb.parse(text, "wittgenstein", data=DATA))[:2] == [
        'if "cash flow" = "<0" and 18 < "age (years)" <= 24 then true',
        'if "cash flow" = "no account" and grade = "2" then true',
    ]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("[[x=<1.5]]", "if x <= 1.5 then true"),
        ("[[x=>-1e-05]]", "if x > -1e-05 then true"),
        ("[[x=-3.5--1.0]]", "if -3.5 < x <= -1 then true"),
        ("[[x=18-24]]", 'if x = "18-24" then true'),
        ("[[x=True]]", "if x = true then true"),
        ("[[True]]", "otherwise true"),
        ("[]", "otherwise false"),
    ],
)
def test_wittgensteins_bins_and_constants(text, first):
    assert lines(rb.parse(text, "wittgenstein"))[0] == first


def test_wittgensteins_commas_and_quotes_need_the_data():
    text = '[[city=Bath ^ UK ^ size ^ m=2] V\n["city=OFallon"]]'
    data = {"city": ["Bath, UK", "O'Fallon", "Bath"], "size, m": [2, 1, 2]}
    assert "give the data" in refusal(text, "wittgenstein")
    assert rb.parse(text, "wittgenstein", data=data).predict(data).tolist() == [True, True, False]
    assert "any of" in refusal("[[c=ab]]", "wittgenstein", data={"c": ["a b", "ab"]})


def test_spaces_come_back_in_a_column_of_many_values():
    data = {"city": [f"Port {number}" for number in range(100)]}
    assert 'city = "Port 7"' in str(rb.parse("[[city=Port7]]", "wittgenstein", data=data))


def test_classes_that_the_data_does_not_have_get_another_target(notes):
    rules = rb.parse(RIPPER, "wittgenstein", data=DATA.assign(y=list("abab")), target="y")
    assert (rules.target, rules.classes) == ("prediction", (True, False))
    assert "not those of `y`" in notes.text


@pytest.mark.parametrize(("format", "text"), SAMPLES, ids=range(len(SAMPLES)))
class TestEachSample:
    def test_as_saved_elsewhere(self, format, text, tmp_path):
        saved = "\ufeff" + text.replace("\n", "  \r\n\r\n")
        (tmp_path / "model.txt").write_bytes(saved.encode())
        assert rb.load(tmp_path / "model.txt") == rb.parse(text, format)

    def test_a_cut_never_gives_a_shorter_rule_set(self, format, text):
        whole = rb.parse(text, format)
        # Nothing shows that the name of a class which occurs nowhere else is cut short.
        for end in range(len(text) - len("high\n") * (format == "sklearn")):
            with suppress(rb.RulebridgeError):
                assert rb.parse(text[:end], format) == whole

    def test_damage_gives_rules_or_a_clear_error(self, format, text):
        generator, refused = random.Random(0), 0
        for trial in range(200):
            at = generator.randrange(len(text))
            noise = generator.choice(["", "\n", "|", "=", "(", "]", ": ", "e999", "\0", " ", "^"])
            damaged = text[:at] + noise + text[at + generator.randrange(4) :]
            try:
                rules = rb.parse(damaged, format, data=DATA if trial % 4 == 0 else None)
                assert rb.parse(str(rules)) == rules
            except rb.RulebridgeError:
                refused += 1
        assert refused > 50

    def test_it_is_no_other_format(self, format, text):
        for other in {"weka", "sklearn", "wittgenstein"} - {format}:
            assert "help:" in refusal(text, other)


@needs_peers
@pytest.mark.parametrize("with_data", [True, False])
@pytest.mark.parametrize(
    ("name", "differing"),
    [
        ("weka-jrip-credit", 0),
        ("weka-jrip-iris", 0),
        ("weka-part-credit", 50),
        ("weka-j48-credit", 2),
        ("sklearn-tree-credit", 43),
        ("wittgenstein-ripper-credit", 0),
    ],
)
def test_real_output_against_its_own_predictions(name, differing, with_data):
    table = rb.read_table(PEERS / "data" / ("iris.csv" if "iris" in name else "credit-messy.csv"))
    rules = rb.load(PEERS / f"{name}.txt", data=table if with_data else None)
    complete = table.notna().all(axis=1)
    if not with_data and name.startswith("sklearn"):
        table = pd.get_dummies(table)
    if not with_data and name.startswith("wittgenstein"):
        table = table.map(lambda cell: cell.replace(" ", "") if isinstance(cell, str) else cell)
        table.columns = table.columns.str.replace(" ", "")
    differs = rules.predict(table) != pd.read_csv(PEERS / f"{name}.pred.csv")["prediction"]
    assert not differs[complete].any()
    assert differs.sum() <= differing


@needs_peers
@pytest.mark.parametrize("name", ["orange-cn2-credit", "rulekit-credit"])
@pytest.mark.parametrize("format", [None, "weka", "sklearn", "wittgenstein"])
def test_the_output_of_other_tools_is_refused(name, format):
    with pytest.raises(rb.RulebridgeError, match=name):
        rb.load(PEERS / f"{name}.txt", format)
