import itertools
import shutil
import subprocess
import xml.etree.ElementTree as ET

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.language.spelling import spell
from tests.helpers import browser, engines, literal
from tests.helpers.paths import EXAMPLES
from tests.helpers.pictures import crossings
from tests.learning.test_ila_and_rulearner import examples

ANIMALS = EXAMPLES / "animals.csv"
AWKWARD = ["<b>", 'a"b', "c\\", "\\N\\n", "&lt;", "]]>", "\x1b[1m\0", "a\nb", "\u732b{{x}}"]
SHOWN = [*AWKWARD[:6], "\\u001b[1m\\u0000", "a\\nb", AWKWARD[-1]]


@pytest.fixture
def animals():
    return rb.read_table(ANIMALS)


def graphml(found):
    return nx.parse_graphml(found.to_graphml(), node_type=int)


def split(node, field, separator):
    return node[field].split(separator) if field in node else []


def run(*arguments):
    return CliRunner().invoke(main, ["lattice", *map(str, arguments)])


@given(examples(), st.integers(0, 4))
def test_the_graph_is_the_hasse_diagram_of_all_concepts(example, support):
    rows, _ = example
    expected = {
        extent: frozenset((str(column), value) for column, value in intent)
        for intent, extent in literal.concepts(rows).items()
    }
    everything = frozenset().union(*expected.values())
    if everything not in expected.values():
        expected[frozenset()] = everything
    expected = {extent: intent for extent, intent in expected.items() if len(extent) >= support}
    order = nx.DiGraph((a, b) for a in expected for b in expected if b < a)

    graph = rb.lattice(
        pd.DataFrame(rows, dtype=object).astype("category"), min_support=support
    ).graph

    extent = nx.get_node_attributes(graph, "extent")
    assert {node["extent"]: node["intent"] for node in graph.nodes.values()} == expected
    assert {(extent[a], extent[b]) for a, b in graph.edges} == set(
        nx.transitive_reduction(order).edges
    )


def test_a_target_labels_the_concepts():
    table = pd.DataFrame({"c": list("uuuuvv"), "y": [*"aaab", "b", None]}, index=list("pqrstz"))

    def nodes(**options):
        graph = rb.lattice(table, "y", **options).graph
        return [
            ("".join(sorted(n["extent"])), n["counts"], n["label"]) for n in graph.nodes.values()
        ]

    assert nodes() == [
        ("pqrst", {"a": 3, "b": 2}, None),
        ("pqrs", {"a": 3, "b": 1}, None),
        ("t", {"b": 1}, "b"),
        ("", {}, None),
    ]
    assert [label for *_, label in nodes(noise=0.25, min_support=0.5)] == [None, "a"]


def test_numbers_are_cut_into_quartiles_or_by_the_target():
    table = pd.DataFrame({"x": range(1, 41), "y": ["a"] * 30 + ["b"] * 10})

    def features(*arguments, **options):
        graph = rb.lattice(table, *arguments, **options).graph
        return {value for _, value in graph.nodes[len(graph) - 1]["intent"]}

    assert features(ignore="y") == {"x <= 10", "10 < x <= 20", "20 < x <= 30", "x > 30"}
    assert features("y") == {"x <= 30", "x > 30"}


def test_a_large_lattice_is_refused_with_a_hint_that_works():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (3000, 40)))

    with pytest.raises(rb.RulebridgeError, match=r"too large.*\n.*min_support=300`"):
        len(rb.lattice(table))
    assert 120 < len(rb.lattice(table, min_support=300)) < 10_000


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"min_support": -1}, "0 or more"),
        ({"noise": 0.7}, "below 0.5"),
        ({"ignore": "z"}, "no column"),
    ],
)
def test_a_bad_option_is_explained(options, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.lattice({"x": [1, 2]}, **options)


@given(examples(), st.integers(1, 12), st.integers(0, 3))
def test_max_nodes_keeps_as_many_of_the_largest_concepts_as_fit(example, most, support):
    table = pd.DataFrame(example[0], dtype=object).astype("category")
    whole = [n["extent"] for n in rb.lattice(table, min_support=support).graph.nodes.values()]
    too_small = len(whole[most]) if len(whole) > most else -1

    cut = rb.lattice(table, min_support=support, max_nodes=most)

    kept = [node["extent"] for node in cut.graph.nodes.values()]
    assert kept == [extent for extent in whole if len(extent) > too_small]
    with_rows = len(rb.lattice(table, min_support=1))
    assert (cut.cut is None) == (len(kept) >= with_rows)


def test_max_nodes_draws_a_lattice_that_is_too_large_to_build():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (3000, 40)))

    found = rb.lattice(table, max_nodes=50)

    assert 40 < len(found) <= 50
    assert f"only the {len(found)} concepts with at least {found.cut:,} rows" in found.to_svg()
    assert rb.lattice(table).to_svg() == rb.lattice(table, max_nodes=100).to_svg()
    assert repr(rb.lattice(table)) == "<Lattice of 3,000 rows and 120 features>"


def test_a_picture_is_cut_by_default_but_the_graph_and_graphml_are_whole():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (30, 6)))

    found = rb.lattice(table)

    assert len(found.graph) == len(graphml(found)) > 200
    assert found.to_svg() == rb.lattice(table, max_nodes=100).to_svg()
    assert "Cut by support" in found.to_svg()
    assert "Cut by support" in found.to_dot()
    assert "Cut by support" not in rb.lattice(table, max_nodes=500).to_svg()


@given(examples())
def test_reduced_labels_give_back_every_concept(example):
    table = pd.DataFrame(example[0], dtype=object).astype("category").add_prefix("c")
    found = rb.lattice(table)

    drawn = graphml(found)

    assert set(drawn.edges) == set(found.graph.edges)
    for number, concept in found.graph.nodes.items():
        above, below = nx.ancestors(drawn, number), nx.descendants(drawn, number)
        features = [f for n in {number, *above} for f in split(drawn.nodes[n], "features", " and ")]
        names = [name for n in {number, *below} for name in split(drawn.nodes[n], "names", ", ")]
        assert sorted(features) == sorted(f"{c} = {spell(v)}" for c, v in concept["intent"])
        assert sorted(names) == sorted(f"#{row + 1}" for row in concept["extent"])


@given(examples(), st.sampled_from(["list", "unordered"]))
def test_the_marked_nodes_are_the_rules_that_rulearner_learns(example, mode):
    rows, labels = example
    table = pd.DataFrame(rows, dtype=object).astype("category").add_prefix("c").assign(y=labels)
    learned = rb.learn(table, "y", learner="rulearner", mode=mode).to_frame()["condition"].dropna()

    nodes = graphml(rb.lattice(table, "y", mode=mode)).nodes.values()

    assert {node["rule"]: node["intent"] for node in nodes if "rule" in node} == learned.to_dict()


@given(st.integers(0, 2**32 - 1), st.sampled_from(["list", "unordered"]))
def test_on_numbers_too_the_marks_are_what_rulearner_learns(seed, mode):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, [2, 4, 8], (30, 3)), columns=list("abc"))
    table["y"] = np.where((table["b"] > 1) ^ (random.random(30) < 0.1), "p", "q")
    learned = rb.learn(table, "y", learner="rulearner", mode=mode)

    found = rb.lattice(table, "y", mode=mode)

    assert found.rules == learned
    marked = {node["rule"]: n for n, node in graphml(found).nodes.items() if "rule" in node}
    conditions = learned.to_frame()["condition"].dropna()
    assert set(marked) == set(conditions.index)
    for name, condition in conditions.items():
        rows = rb.parse(f"if {condition} then yes").fired(table).dropna().index
        assert found.graph.nodes[marked[name]]["extent"] == set(rows)


def test_a_band_of_one_value_goes_by_it_and_a_column_with_no_band_gets_a_note(notes):
    table = pd.DataFrame({"x": [0, 1] * 20, "z": [n // 2 for n in range(40)], "y": [*"ab"] * 20})

    graph = rb.lattice(table, "y").graph

    assert graph.nodes[len(graph) - 1]["intent"] == {("x", 0), ("x", 1)}
    assert "no feature for `z`" in notes.text


def test_rulearner_is_not_run_for_a_picture_of_noise():
    table = pd.DataFrame(np.random.default_rng(0).choice(list("pq"), (10_001, 4)))

    assert "Rulearner was not run" in rb.lattice(table, "0").to_svg()
    assert "Rulearner chose" in rb.lattice(table[:1000], "0").to_svg()


def test_the_picture_says_which_chosen_nodes_are_below_the_cut(animals):
    svg = rb.lattice(animals, "class", names="animal", min_support=4).to_svg()

    assert "Rulearner chose 3 nodes, of which 2 fall below the cut." in svg
    assert "then bird (below the cut)" in svg
    assert "then fish</text>" in svg
    assert "penguin" not in svg
    assert "Rulearner" not in rb.lattice(animals, "class", rules=False).to_svg()


@pytest.mark.parametrize(("rows", "values"), [(100_001, 2), (20_000, 1001)])
def test_a_table_too_large_for_rulearner_is_drawn_without_marks(rows, values):
    table = pd.DataFrame({"x": np.arange(rows) % values, "y": np.arange(rows) % values % 2})

    found = rb.lattice(table, "y", nominal=["x"], max_nodes=1100)

    assert found.rules is None
    assert "too large for Rulearner" in found.to_dot()


def test_rows_are_named_by_a_column_or_an_index_of_text_or_else_counted():
    table = pd.DataFrame({"x": list("uvw"), "n": ["ann", None, "cy"], "y": [None, "a", "b"]})

    def names(*arguments, **options):
        nodes = graphml(rb.lattice(*arguments, **options)).nodes.values()
        return [node["names"] for node in nodes if "names" in node]

    assert names(table, "y", names="n") == ["#2", "cy"]
    assert names(table[["x"]].set_axis(list("pqr"))) == ["p", "q", "r"]
    assert names(table[["x"]].set_axis([7, 8, 9])) == ["#1", "#2", "#3"]


def test_a_lattice_that_can_be_drawn_without_crossings_is():
    tree = pd.DataFrame({"a": [n % 3 for n in range(18)], "b": [n % 9 for n in range(18)]})
    cube = pd.DataFrame([list("-yy"), list("y-y"), list("yy-")]).replace("-", None)

    assert crossings(rb.lattice(tree).to_svg()) == 0
    assert crossings(rb.lattice(cube).to_svg()) == 2


@pytest.mark.parametrize("options", [{"min_support": 99}, {"max_nodes": 1}, {"ignore": ["x"]}])
def test_a_lattice_of_one_concept_or_none_is_still_drawn(options):
    found = rb.lattice({"x": list("uv"), "y": list("ab")}, "y", **options)

    drawn = ET.fromstring(found.to_svg()).findall(".//*[@class='rb-node']")

    assert len(drawn) == len(graphml(found)) == len(found) == ("min_support" not in options)


def awkward():
    """Names that each format has to escape, and a column of them as the classes."""
    columns = {name: [name, "plain", name] * 3 for name in AWKWARD[:3]}
    table = pd.DataFrame(columns | {"<x>": AWKWARD, "<y>": AWKWARD}, index=AWKWARD)
    return rb.lattice(table, "<y>", nominal=["<x>"])


def test_names_stay_text_in_svg_and_graphml():
    found = awkward()

    svg = ET.fromstring(found.to_svg())

    tags = {element.tag.partition("}")[2] for element in svg.iter()}
    assert tags == {"svg", "title", "desc", "g", "rect", "circle", "text", "polyline"}
    assert set(SHOWN) <= {element.text for element in svg.iter()}
    assert {node.get("class") for node in graphml(found).nodes.values()} == {*SHOWN, None}


def test_dot_reads_the_same_graph_and_keeps_names_as_text():
    engines.require(shutil.which("dot"), "graphviz")
    found = awkward()

    done = subprocess.run(["dot", "-Tsvg"], input=found.to_dot().encode(), capture_output=True)

    assert (done.returncode, done.stderr) == (0, b"")
    svg = ET.fromstring(done.stdout)
    edges = {edge[0].text for edge in svg.findall(".//*[@class='edge']")}
    assert edges == {f"{upper}->{lower}" for upper, lower in found.graph.edges}
    texts = {element.text for element in svg.findall(".//{*}text")}
    assert {*SHOWN, *(f"<y> = {name}" for name in SHOWN)} <= texts
    tips = "\n".join(a.get("{http://www.w3.org/1999/xlink}title") for a in svg.findall(".//{*}a"))
    assert all(f"1 row: {name} 1" in tips for name in SHOWN)


#: What overlaps, leaves the picture or leaves its card, by the browser's own measures.
FLAWS = """() => {
  const svg = document.querySelector("svg"), flaws = [], box = e => e.getBoundingClientRect();
  const within = (a, b) => a.left >= b.left && a.right <= b.right;
  const nodes = [...svg.querySelectorAll(".rb-node")], boxes = nodes.map(box);
  for (const e of svg.querySelectorAll("text, circle"))
    if (!within(box(e), box(svg)) || box(e).bottom > box(svg).bottom) flaws.push(e.outerHTML);
  for (const e of svg.querySelectorAll(".rb-node > rect[rx='4'] ~ text[y^='-']"))
    if (!within(box(e), box(e.parentNode.querySelector("rect")))) flaws.push(e.outerHTML);
  boxes.forEach((a, i) => boxes.slice(0, i).forEach((b, j) => {
    if (a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1)
      flaws.push(`nodes ${j} and ${i} overlap`);
  }));
  for (const edge of svg.querySelectorAll(".rb-edge")) {
    const points = [...edge.points].map(p => p.matrixTransform(edge.getScreenCTM()));
    points.slice(1).forEach((q, k) => {
      for (let t = 0, p = points[k]; t < 1; t += 0.02) {
        const x = p.x + t * (q.x - p.x), y = p.y + t * (q.y - p.y);
        const holds = b => b.left < x && x < b.right && b.top + 2 < y && y < b.bottom - 2;
        const hit = boxes.findIndex(holds);
        if (hit >= 0) flaws.push(`an edge runs through node ${hit}`);
      }
    });
  }
  return [nodes.length, [...new Set(flaws)]];
}"""


def test_in_a_browser_nothing_overlaps_and_no_edge_meets_a_node(animals, loans):
    engines.require(not browser.lacks(), browser.lacks())
    values = np.random.default_rng(0).choice(["WWWWWWWW", "a much longer value", "i"], (200, 12))
    wide = pd.DataFrame(values).add_prefix("a_column_with_a_long_name_")
    lattices = [
        rb.lattice(animals, "class", names="animal"),
        rb.lattice(loans, "decision", noise=0.1, max_nodes=80),
        rb.lattice(wide, max_nodes=100),
        awkward(),
    ]

    with browser.chromium() as chromium, browser.visiting(chromium) as tab:
        for found, font in itertools.product(lattices, ["Helvetica", "DejaVu Sans"]):
            tab.set_content(found.to_svg().replace("Helvetica", font))
            assert tab.evaluate(FLAWS) == [len(found), []]
        assert tab.get_by_role("img", name="Concept lattice of 9 rows").count() == 1


@pytest.mark.parametrize("name", ["a.svg", "a.dot", "a.GV", "a.graphml"])
def test_the_command_writes_what_python_does(name, animals, tmp_path):
    options = ["--target", "class", "--names", "animal", "--ignore", "young", "--noise", "0.4"]
    found = rb.lattice(animals, "class", names="animal", ignore=["young"], noise=0.4)
    found.save(tmp_path / f"python-{name}")

    written = run(ANIMALS, *options, "-o", tmp_path / name)
    piped = run(ANIMALS, *options, "--to", {"a.GV": "dot"}.get(name, name[2:]))

    assert (written.exit_code, written.stdout) == (0, "")
    assert f"wrote {len(found)} concepts to" in written.stderr
    assert (tmp_path / name).read_bytes() == (tmp_path / f"python-{name}").read_bytes()
    assert piped.stdout_bytes == (tmp_path / name).read_bytes()


def test_the_picture_in_the_docs_is_current(animals):
    kept = ANIMALS.parents[1] / "docs" / "pictures" / "lattice.svg"

    assert rb.lattice(animals, "class", names="animal").to_svg() == kept.read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "`-o FILE.svg`"),
        (["-o", "a.png"], ".svg, .dot, .gv or .graphml"),
        (["--to", "svg", "-o", "t.csv"], "both an input and the output"),
        (["-o", "a.svg", "--target", "clas"], "did you mean `class`"),
        (["-o", "a.svg", "--names", "anmal"], "did you mean `animal`"),
        (["-o", "a.svg", "--min-support", "nan"], "0 or more"),
        (["-o", "a.svg", "--mode", "any"], "no mode"),
    ],
)
def test_the_command_explains_bad_usage(arguments, says, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ANIMALS, "t.csv")

    result = run("t.csv", *arguments)

    assert (result.exit_code, says in result.stderr) == (2, True), result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [ANIMALS.read_bytes()]
