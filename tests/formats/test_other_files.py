"""A file that cannot be imported is named for what it is."""

import pytest

import rulebridge as rb


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rules.xls", r"Excel 97 to 2003.*save it as `.xlsx`"),
        ("RULES.ODS", r"OpenDocument.*save it as `.xlsx`"),
        ("policy.docx", "a document.*into a workbook"),
        ("loans.parquet", "a table of data.*name the rules first"),
        ("tree.pkl", "a pickle.*from_sklearn"),
    ],
)
def test_it_is_not_called_bad_text(tmp_path, name, words):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0")

    with pytest.raises(rb.RulebridgeError, match=f"(?s){words}"):
        rb.load(tmp_path / name)
