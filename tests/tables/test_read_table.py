import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb

CLEAN = "pay,job,ok,day\n1250.5,clerk,true,2024-01-31\n,NA,false,2024-02-01\n7,,true,\n"


@pytest.fixture
def read(tmp_path):
    def read(text, /, **options):
        (tmp_path / "t.csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
        return rb.read_table(tmp_path / "t.csv", **options)

    return read


def cells(series):
    return series.astype(object).where(series.notna(), None).tolist()


def test_each_column_gets_its_type(read):
    table = read(CLEAN)

    assert [dtype.kind for dtype in table.dtypes] == ["f", "O", "b", "M"]
    assert cells(table.pay) == [1250.5, None, 7]
    assert cells(table.job) == ["clerk", "NA", None]
    assert cells(table.day.dt.day) == [31, 1, None]
    assert table.index.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace("1250.5", "1.250,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "Loans, March\n\n" + CLEAN,
        "Loans,,,\n,,,\n" + CLEAN,
        "# made by hand, for a, test, of, comments\n" + CLEAN,
        "\n" + CLEAN.replace("\n7", "\n\n  \n7") + "\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("day,", "day"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",clerk", ', "clerk"'),
        CLEAN.replace("1250.5", '"$1,250.50"'),
        CLEAN.replace("\n,", "\nN/A,").replace("true,\n", "true,?\n"),
        CLEAN.replace("true", "TRUE").replace("false", "False"),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
        CLEAN.replace("2024-01-31", "1/31/2024 11:30 PM").replace("2024-02-01", "2/1/2024"),
        CLEAN.replace("2024-01-31", "31.01.2024").replace("2024-02-01", '"Feb 1, 2024"'),
        CLEAN.replace("2024-01-31", "2024-01-31T23:30:00-08:00").replace(
            "2024-02-01", "1 Feb 2024"
        ),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    "column",
    [
        ["01234", "98765"],
        ["NA", "None", "null"],
        ["yes", "no"],
        ["2", "5more"],
        ["4111111111111111111", "4111111111111111112"],
        ["1.2.3", "1.2.4"],
        ["192.168.100.200", "10.100.100.100"],
        ["20.45.77", "45/67/89"],
        ["nan", "inf", "text"],
        ["true"] * 60 + ["maybe"],
    ],
)
def test_text_stays_text(read, column):
    assert read("c\n" + "\n".join(column)).c.tolist() == column


def test_whole_numbers_stay_whole_and_doubles_exact(read):
    table = read("n,x\n10,0.1\n-30,9.800427e-5\n")

    assert (table.n.dtype, table.x.tolist()) == (np.int64, [0.1, 9.800427e-5])


@pytest.mark.parametrize(
    ("text", "option", "value"),
    [
        ('x,y\n"1,234",a\n"2,500",b\n', {"decimal": "."}, 1234),
        ('x,y\n"1,234",a\n"2,500",b\n', {"decimal": ","}, 1.234),
        ("x;y\n1.234;a\n2.500;b\n", {"decimal": ","}, 1234),
        ("x\n03/04/2026\n05/06/2026\n", {"date_format": "%d/%m/%Y"}, pd.Timestamp("2026-04-03")),
        ("x\ty\n1.200\ta\n900\tb\n", {"decimal": ","}, 1200),
        ('x,y\n1.125,"1,2"\n2.250,"2,3"\n', {"decimal": "."}, 1.125),
        ("x\n2/14/20 9:00\n", {"date_format": "%m/%d/%y %H:%M"}, pd.Timestamp("2020-02-14")),
        ("x\n31/12/65\n", {"date_format": "%d/%m/%y"}, pd.Timestamp("2065-12-31")),
    ],
)
def test_what_is_ambiguous_is_refused_until_an_option_settles_it(read, text, option, value):
    flag = "--" + next(iter(option)).replace("_", "-")

    with pytest.raises(rb.RulebridgeError, match=f"column `x`.*\n.*{flag}"):
        read(text)
    assert read(text, **option).x[0] == value


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ('x\n1\n\n""\n3\n\n', {}, [1, None, None, 3]),
        ("Preis, EUR;y\n1,5;a\n", {}, [1.5]),
        ("x,y,,,\n1,a,,,\n2,b,,,\n3,a,,mean,2.5\n", {}, [1, 2, 3]),
        ('x,y\n"1,2",0.5\n"1,10",1\n', {}, ["1,2", "1,10"]),
        ("x\n-999.0\n1.5\n", {"missing": [-999]}, [None, 1.5]),
        ("x\n20240131\n", {"date_format": "%Y%m%d"}, [pd.Timestamp("2024-01-31")]),
        ("x\nNA\n10\n", {"rules": rb.parse("if x = NA then a")}, ["NA", "10"]),
        (f"x,y\n1,{'long ' * 30_000}\n", {}, [1]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_awkward_files(read, text, options, first):
    assert cells(read(text, **options).iloc[:, 0]) == first


def test_other_columns_settle_the_decimal_mark(read):
    assert read("x;y\n1.234;0,5\n2.500;1,25\n").x.tolist() == [1234, 2500]


def test_options_name_the_encoding_missing_cells_and_text_columns(read):
    table = read("n,c,z\n1,é,5\n-99,?,6\n", encoding="utf-16", missing=["-99", "?"], text="z")

    assert [cells(table[name]) for name in table] == [[1, None], ["é", None], ["5", "6"]]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: this row has 3 cells, but the header has 2"),
        ('a,b\n"x\ny",2\n1,2\n3\n', "line 5: this row has 1 cell,"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: this row has 3 cells"),
        ('a,b\n1,2\n\n3,"open\n5,6\n', "line 4: a quote is opened"),
        ('a,b\n1,2\n1,2\n"open,4\n5,6\n', "line 4: a quote is opened"),
        ('x,y\n1,a\n2,"b\n3,c\n4,"d"\n5,e\n', "line 3: a quote is opened"),
        ('x\ty\n1\t"big\n2\tnail 5"\n3\tc\n', "line 2: a quote is opened"),
        ("x\n1,5\n2,5\n", "line 2: this row has 2 cells"),
        ("x\n15%\n0.2\n", "mixes units: `15%`, `0.2`"),
        ("x\n$15\n£15\n7\n", "mixes units"),
        ("a,b,a\n1,2,3\n", "2 columns called `a`"),
        ("a\0,b\n", "NUL"),
        ('d,c\n2024-01-01,"x\ny"\n2024-02-30,z\n', "dates, but has `2024-02-30` in line 4"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(read, text, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(text)


@given(st.text('ab1,;"\n\r .-/\t', max_size=40))
def test_any_text_gives_a_table_or_our_own_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(text.encode())
    try:
        table = rb.read_table(path)
    except rb.RulebridgeError as error:
        message = str(error)
    else:
        assert len(table) < len(text.splitlines())
        return
    assert "fuzz.csv" in message
