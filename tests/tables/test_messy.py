import pandas as pd
import pytest

import rulebridge as rb
from tests.tables.helpers import cli, read, save, values

LABELS = "job,y\n" + "clerk,yes\nnurse,no\n" * 5 + "Clerk,YES\n"


def test_quotes_after_padding_and_the_header_of_r():
    assert values(
        read("t.csv", 'n, t, u\n1, "a, b" , "say ""x, ""y"\n2,"p, ""q""", "big" nail\n')
    ) == {
        "n": [1, 2],
        "t": ["a, b", 'p, "q"'],
        "u": ['say "x, "y', '"big" nail'],
    }
    assert values(read("t.tsv", '"a"\t"b"\n"1"\t5\t"x"\n"2"\t6\t"y"\n')) == {
        "Unnamed: 0": [1, 2],
        "a": [5, 6],
        "b": ["x", "y"],
    }


def test_labels_that_differ_only_in_case_need_a_flag():
    save("t.csv", LABELS)

    refused = cli("learn t.csv --target y --folds 0")
    merged = cli("learn t.csv --target y --folds 0 --case merge").stdout

    assert refused.exit_code == 2
    assert "`yes` and `YES`\nhelp: pass `--case merge`" in refused.stderr
    assert "y: {no, yes}" in merged
    assert "job: {clerk, nurse}" in merged
    assert "{YES, no, yes}" in cli("learn t.csv --target y --folds 0 --case keep").stdout


def test_merged_values_take_the_spelling_of_the_rules():
    save(
        "r.rules",
        "attribute job: text\nif job = clerk then a\nif job = X then b\nif job = x then c",
    )
    save("t.csv", "job\nCLERK\nx\nX\n")

    answers = cli("predict r.rules t.csv --case merge").stdout

    assert answers.splitlines()[1:] == ["CLERK,a,r1", "x,c,r3", "X,b,r2"]


def test_two_columns_of_one_name_need_a_flag():
    with pytest.raises(rb.RulebridgeError, match=r"2 columns called `a`.*\n.*--rename-duplicates"):
        read("t.csv", "a,a_2,a\n1,2,3\n")
    assert values(rb.read_table("t.csv", rename_duplicates=True)) == {
        "a": [1],
        "a_2": [2],
        "a_3": [3],
    }


def test_declared_types_read_what_a_guess_would_not():
    rules = rb.parse("if ok = true and day > 2024-01-01 then a")

    table = read("t.csv", "ok,day\nYes,45322\nn,2024-02-01\nWAHR,45322.5\n0,\n", rules=rules)

    assert table.ok.tolist() == [True, False, True, False]
    assert table.day[0] == table.day[2] == pd.Timestamp("2024-01-31")
    for year in ("2024", "20240131"):
        with pytest.raises(rb.RulebridgeError, match="should hold dates"):
            read("t.csv", f"ok,day\ny,{year}\n", rules=rules)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", "t.jsonl"])
def test_serial_dates_are_pointed_out_and_a_flag_reads_them(name):
    save("r.rules", "otherwise a")
    save("in.csv", "day,y\n" + "".join(f"{45300 + i},{'ab'[i > 22]}\n" for i in range(46)))
    cli(f"predict r.rules in.csv -o {name}")

    plain = cli(f"learn {name} --target y --folds 0")
    dated = cli(f"learn {name} --target y --folds 0 --dates day -o d.rules")

    assert '`--dates "day"`' in plain.stderr
    assert "read as dates: `day`" in dated.stderr
    assert rb.read_table(name, dates="day").day[22] == pd.Timestamp("2024-01-31")
    assert rb.load("d.rules").evaluate(rb.open_table(name, dates="day")).accuracy == 1


def test_long_negative_codes_and_the_null_of_a_dump():
    assert values(read("t.csv", "hash,n\n-1234567890123456789,\\N\n-1234567890123456788,2\n")) == {
        "hash": ["-1234567890123456789", "-1234567890123456788"],
        "n": [None, 2],
    }


def test_slips_of_a_newcomer_name_the_way_out():
    save("t.csv", "age,job\n1,a\n")
    save("r.rules", "if age > 1 then a")

    assert "`--target`\nhelp: there are `age`, `job`" in cli("learn t.csv").stderr
    assert "rulebridge explain" in cli("predict r.rules age=3").stderr
    assert "`--target` names the true outcomes" in cli("evaluate r.rules t.csv").stderr
