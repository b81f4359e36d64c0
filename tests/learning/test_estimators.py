import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

import rulebridge as rb


@pytest.fixture
def data(loans):
    return loans.drop(columns="decision"), loans["decision"]


@parametrize_with_checks(
    [
        rb.RuleListClassifier(),
        rb.PointsClassifier(),
        rb.PointsRegressor(),
        rb.ILAClassifier(),
        rb.RulearnerClassifier(),
        rb.RulearnerClassifier(mode="unordered"),
        rb.FCLSClassifier(),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_learns_the_same_rules_as_learn(loans, data):
    fitted = pickle.loads(pickle.dumps(rb.RuleListClassifier(max_rules=3).fit(*data)))

    assert str(fitted.rules_) == str(rb.learn(loans, "decision", max_rules=3))
    assert fitted.predict(loans.iloc[:, ::-1]).tolist() == fitted.rules_.predict(loans).tolist()
    np.testing.assert_array_equal(fitted.predict_proba(loans), fitted.rules_.predict_proba(loans))


@pytest.mark.parametrize("output", ["pandas", "default"])
def test_grid_search_over_a_pipeline_on_text_columns(data, output):
    fill = ColumnTransformer([("fill", SimpleImputer(), ["age"])], remainder="passthrough")
    pipeline = make_pipeline(fill.set_output(transform=output), rb.RuleListClassifier())
    grid = {"rulelistclassifier__max_rules": [1, None]}

    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*data)

    assert search.best_params_ == {"rulelistclassifier__max_rules": None}
    assert search.best_score_ > 0.95


def test_lists_of_mixed_rows_keep_their_numbers():
    X = [[n, "odd" if n % 2 else "even"] for n in range(60)]

    fitted = rb.RuleListClassifier().fit(X, [n > 40 and n % 2 == 1 for n in range(60)])

    assert fitted.predict([[99.5, "odd"], [99.5, "even"]]).tolist() == [True, False]


def test_a_column_may_have_the_targets_name(data):
    X, y = data

    fitted = rb.RuleListClassifier().fit(X.rename(columns={"job": "class"}), y.to_numpy())

    assert "class" in fitted.rules_.model.inputs
    assert fitted.rules_.target == "class_"


def test_probabilities_follow_classes_even_for_a_class_of_no_weight(data):
    X, y = data

    fitted = rb.RuleListClassifier().fit(X, y, sample_weight=(y != "decline") * 1)

    assert fitted.classes_.tolist() == ["approve", "decline", "refer"]
    assert fitted.predict_proba(X).any(axis=0).tolist() == [True, False, True]


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", bool), ("Int64", int)])
def test_nullable_labels_keep_their_type(data, dtype, kind):
    X, y = data

    fitted = rb.RuleListClassifier().fit(X, (y == "approve").astype(dtype).where(y.index > 3))

    assert {type(label) for label in fitted.rules_.classes} == {kind}
    assert fitted.predict(X).dtype == kind


def test_weights_are_taken_as_scikit_learn_takes_them(data):
    X, y = data
    costs = {"approve": 1, "refer": 1, "decline": 3, "not in this fold": 9}

    assert rb.RuleListClassifier(class_weight=costs).fit(X, y, sample_weight=2).score(X, y) > 0.9
    with pytest.raises(rb.RulebridgeError, match="no class `declin`"):
        rb.RuleListClassifier(class_weight={"declin": 3}).fit(X, y)


def test_a_fit_that_fails_leaves_it_unfitted(data):
    model = rb.RuleListClassifier(max_rules=1).fit(*data)

    with pytest.raises(rb.RulebridgeError):
        model.set_params(max_rules=-1).fit(*data)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_weights_are_routed_through_calibration(data):
    X, y = data

    with config_context(enable_metadata_routing=True):
        rules = rb.RuleListClassifier(max_rules=3).set_fit_request(sample_weight=True)
        fitted = CalibratedClassifierCV(rules, cv=2).fit(X, y, sample_weight=(y != "refer") * 1)

    assert set(fitted.calibrated_classifiers_[0].estimator.predict(X)) == {"approve", "decline"}


def test_bad_input_is_our_own_error(data):
    X, y = data

    with pytest.raises(rb.RulebridgeError, match="2,000 rows, but y has 5"):
        rb.RuleListClassifier().fit(X, y[:5])
    with pytest.raises(rb.RulebridgeError, match="no column `income`"):
        rb.RuleListClassifier().fit(X, y).predict(X.drop(columns="income"))
