"""rulebridge's default learner. Its time runs from the DataFrame to the rule set."""

import logging

import rulebridge as rb
from peers.learner import Fit, timed
from rulebridge.model.conditions import Between, OneOf, tests_in


def version():
    return f"rulebridge {rb.__version__}"


def fit(train, test, **options):
    logging.getLogger("rulebridge").setLevel(logging.ERROR)
    rules, seconds = timed(rb.learn, train, target="class", **options)
    classes = train["class"].cat.categories
    return Fit(
        seconds,
        [list(_sizes(rule.condition)) for rule in rules],
        classes.get_indexer(rules.predict(test)),
        rules.predict_proba(test).reindex(columns=classes, fill_value=0).to_numpy(),
    )


def _sizes(condition):
    for test in tests_in(condition):
        if isinstance(test, Between):
            yield from (1, 1)
        else:
            yield len(test.values) if isinstance(test, OneOf) else 1
