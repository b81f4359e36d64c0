"""Files that released versions wrote.

The archive holds some rule files, and their exports by 0.3.0 as `NAME.SUFFIX` or
`NAME.VARIANT.SUFFIX`. The `bare` rules have no default, list the value `why`, and test a column
with the target's name. The `large` ones are too large for GNU Prolog's compiler.
"""

import tarfile

import pytest

import rulebridge as rb
from tests.helpers.imports import assert_came_back
from tests.helpers.paths import RELEASED

with tarfile.open(RELEASED / "exports-0.3.0.tar.xz") as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}
EXPORTS = [name for name in FILES if not name.endswith(".rules")]


def load(name, folder):
    (folder / name).write_bytes(FILES[name])
    return rb.load(folder / name)


def comments(model):
    nodes = [*model.attributes, *model.outcomes, *model.expectations]
    return model.header, [list(node.comments) for node in nodes], model.footer


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_of_0_3_0_opens_whole(name, tmp_path, notes):
    rules = load(f"{name.partition('.')[0]}.rules", tmp_path)

    back = load(name, tmp_path)

    assert notes.messages == []
    assert_came_back(back, rules)
    assert back.model.policy is rules.model.policy
    assert back.model.rules == rules.model.rules
    assert comments(back.model) == comments(rules.model)


def test_a_workbook_of_format_1_opens_though_its_bare_text_is_in_doubt():
    rules = rb.load(RELEASED / "format-1-bare-text.xlsx")

    assert rules.model.named_values == {
        "billing": ("shipping", "contains nuts"),
        "shipping": ("starts with a",),
    }
    assert len(rules.caveats) == 3
    assert rb.parse(rules.export("xlsx"), "xlsx").caveats == ()
