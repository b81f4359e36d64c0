"""Exports that 0.2.0 wrote, with helpers that are written differently now."""

from pathlib import Path

import pytest

import rulebridge as rb
from tests.helpers.paths import RELEASED

RULES = rb.parse("if applied < 2024-01-01 then late\notherwise new\n")


@pytest.mark.parametrize("name", ["interactive.pl", "dated.pmml"])
def test_it_still_comes_back(name):
    back = rb.load(Path(__file__).with_name("exports_0_2") / name)

    assert back == RULES
    assert "#" not in str(back)


def test_a_workbook_of_format_1_opens_though_its_bare_text_is_in_doubt():
    rules = rb.load(RELEASED / "format-1-bare-text.xlsx")

    assert rules.model.named_values == {
        "billing": ("shipping", "contains nuts"),
        "shipping": ("starts with a",),
    }
    assert len(rules.caveats) == 3
    assert rb.parse(rules.export("xlsx"), "xlsx").caveats == ()
