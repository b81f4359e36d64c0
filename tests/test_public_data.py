"""The whole job on public data sets, where a folder `shared` beside the checkout holds them."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.text.spelling import spell
from tests import engines

SHARED = Path(__file__).parents[2] / "shared"
FILES = [
    *sorted(path for path in SHARED.glob("data/bench/*.csv") if path.name != "peers.csv"),
    *SHARED.glob("peer-output/data/credit-messy.csv"),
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
    for engine in engines.EXPORTS:
        assert engines.get(engine)(edited, rows) == expected, engine
