"""Results on public data sets, where a folder `shared` beside the checkout holds them."""

import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.language import print_condition
from rulebridge.language.spelling import spell
from tests.helpers import engines
from tests.helpers.paths import SHARED

FILES = [
    *sorted(path for path in SHARED.glob("data/bench/*.csv") if path.name != "peers.csv"),
    *SHARED.glob("peer-output/data/credit-messy.csv"),
]


needs_papers = pytest.mark.skipif(not (SHARED / "data/papers").is_dir(), reason="no public data")


def paper(name):
    table = rb.read_table(SHARED / f"data/papers/{name}.csv")
    return table.astype("category")


@needs_papers
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "object",
            "color = green; size = medium; shape = sphere; shape = wedge; "
            "size = large and color = red",
        ),
        (
            "weather",
            "outlook = sunny and humidity = high; outlook = rain and windy = true; "
            "outlook = overcast; outlook = rain and windy = false; "
            "outlook = sunny and humidity = normal",
        ),
        (
            "season",
            "trees = yellow; trees = leafless and temperature = average; temperature = low; "
            "temperature = high; trees = green and temperature = average",
        ),
    ],
)
def test_ila_gives_the_papers_rules(name, expected):
    rules = rb.learn(paper(name), "class", learner="ila")

    assert "; ".join(print_condition(rule.condition) for rule in rules) == expected
    assert rules.evaluate(paper(name)).accuracy == 1


@needs_papers
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("balloons-yellow-small", (3, 1.33)),
        ("balance-scale", (303, 3.41)),
        ("tic-tac-toe", (32, 3.5)),
    ],
)
def test_ila_gives_the_known_counts(name, size):
    rules = rb.learn(paper(name), "class", learner="ila")

    assert (len(rules), round(rules.condition_count / len(rules), 2)) == size


@needs_papers
@pytest.mark.parametrize(
    ("options", "least"), [({}, 0.699), ({"mode": "unordered"}, 0.755), ({"positive": 1}, 0.699)]
)
def test_rulearner_on_the_monks_problems(options, least):
    def accuracy(problem):
        rules = rb.learn(paper(f"monks-{problem}-train"), "class", learner="rulearner", **options)
        return rules.evaluate(paper(f"monks-{problem}-test")).accuracy

    assert accuracy(1) == 1
    assert accuracy(2) >= least


@needs_papers
@pytest.mark.parametrize(("name", "concepts"), [("monks-1-train", 1181), ("tic-tac-toe", 42_712)])
def test_the_known_numbers_of_concepts(name, concepts):
    assert len(rb.lattice(paper(name), "class", min_support=1)) == concepts


@needs_papers
@pytest.mark.parametrize("finish", [True, False])
def test_fcls_finds_the_papers_ball(finish):
    rules = rb.learn(paper("r-ball"), "class", learner="fcls", mode="threshold", finish=finish)

    assert [print_condition(rule.condition) for rule in rules if rule.label == "positive"] == [
        "like (shape = round, bounce = yes, size in {large, medium}) by 2/3"
    ]


@pytest.mark.parametrize("path", FILES, ids=[path.stem for path in FILES])
def test_learn_edit_and_run_in_every_engine(path, tmp_path):
    saved = tmp_path / "learned.rules"
    arguments = ["learn", str(path), "--target", "class", "--folds", "0", "-o", str(saved)]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    table, learned = rb.read_table(path), rb.load(saved)

    name = table.columns[0]
    value = table[name].tolist()[0]
    before = learned.predict(table)
    label = next(label for label in learned.classes if label != before[0])
    added = f"by_hand: if {spell(name)} = {spell(value)} then {spell(label)}"
    edited = rb.parse(str(learned).replace("\nif ", f"\n{added}\nif ", 1))

    expected = before.mask(table[name] == value, label).tolist()
    assert edited.predict(table).tolist() == expected != before.tolist()
    rows = engines.rows_of(table)
    for engine in ("sqlite", "duckdb", "postgres", "mysql", "python", "node", "swipl", "clips"):
        assert engines.get(engine)(edited, rows) == expected, engine
