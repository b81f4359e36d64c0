"""Decisions that use each other, as Kogito, Trisotech and Camunda's Modeler write them."""

import pytest

import rulebridge as rb
from tests.formats.dmn.documents import (
    context,
    decided,
    decision,
    definitions,
    given,
    knowledge,
    literal,
    read,
    table,
    text,
)
from tests.helpers.xml_checks import assert_damage_is_survived

PARCEL = """<itemDefinition name="tParcel">
  <itemComponent name="Weight in kg"><typeRef>number</typeRef></itemComponent>
  <itemComponent name="Packed"><typeRef>time</typeRef></itemComponent>
  <itemComponent name="Labels" isCollection="true"><typeRef>string</typeRef></itemComponent>
  <itemComponent name="To">
    <itemComponent name="Zone">
      <typeRef>feel:string</typeRef><allowedValues><text>"near", "far"</text></allowedValues>
    </itemComponent>
  </itemComponent>
</itemDefinition>""" + given("The parcel", "tParcel")
TARIFF = decision(
    "Tariff",
    table(
        ["The parcel.To.Zone", "The parcel.Weight in kg", "The parcel.Packed"],
        ["Price", "Days"],
        '"near" | -    | - | 4                           | 1',
        '"far"  | <= 2 | - | 9                           | 3',
        '"far"  | > 2  | - | 5 * The parcel.Weight in kg | 6',
        policy="UNIQUE",
    ),
)
LATE = context(
    ("Door-to-door days", literal("Tariff.Days + Days in depot")),
    (None, literal('if Door-to-door days > 5 and Tariff.Price > 10 then "refund" else "none"')),
)
SHIPPING = PARCEL, given("Days in depot", "number"), TARIFF, decision("Claim", LATE, "Tariff")
HEAVY = {"The parcel.To.Zone": "far", "The parcel.Weight in kg": 3}
CAMUNDA = (
    ' namespace="http://camunda.org/schema/1.0/dmn" xmlns:c="http://camunda.org/schema/1.0/dmn"'
    ' xmlns:m="http://camunda.org/schema/modeler/1.0"'
)


def test_a_context_uses_the_outputs_of_a_table_on_the_parts_of_an_input():
    rules = read(*SHIPPING)

    assert decided(rules, **HEAVY, **{"Days in depot": 0}) == {
        "Price": 15,
        "Days": 6,
        "Door-to-door days": 6,
        "Claim": "refund",
    }
    assert decided(rules, **HEAVY)["Claim"] == "none"
    assert rules.model.attribute["The parcel.To.Zone"].values == ("near", "far")


def test_what_kogitos_editor_leaves_blank_says_nothing():
    output = f"<output>{text('defaultOutputEntry', '')}</output><annotation name='note'/>"
    box = table(["Age: &lt;Undefined&gt;"], [output], ">= 18 | true", policy="UNIQUE")

    rules = read(given("Age", "&lt;Undefined&gt;"), decision("Adult?", box))

    assert [decided(rules, Age=age) for age in (18, 17)] == [{"Adult?": True}, {"Adult?": None}]
    assert rules.caveats == ()


def test_only_what_the_target_needs_is_read():
    other = decision("Other", literal("for n in 1..3 return n"))
    unused = SHIPPING[-1].replace(
        "\n",
        '<informationRequirement><requiredDecision href="#Other"/></informationRequirement>',
        1,
    )

    rules = read(*SHIPPING, other, target="Tariff")

    assert decided(rules, **HEAVY) == {"Tariff": 15, "Days": 6}
    assert list(rules.model.attribute) == list(HEAVY)
    assert read(*SHIPPING[:-1], unused, other) == read(*SHIPPING)
    with pytest.raises(rb.RulebridgeError, match="name one as the target: `Claim`, `Other`"):
        read(*SHIPPING, other)


def test_outputs_of_the_same_name_are_told_apart():
    first, second = (
        decision(n, table(["x"], ["ok", "fee"], f"> 0 | true | {f}")) for n, f in ("A1", "B2")
    )

    rules = read(first, second, decision("z", literal("10 * A.fee + B.fee"), "A", "B"))

    assert decided(rules, x=1) == {"ok": True, "fee": 1, "ok_2": True, "B.fee": 2, "z": 12}


@pytest.mark.parametrize(
    ("feel", "expected"),
    [
        ('list contains(Risks.name, "old")', [False, False, True]),
        ('"big" in Risks.name', [False, True, True]),
        ("count(Risks) > 1", [False, False, True]),
        ("count(Risks.name)", [0, 1, 2]),
        ("count(Risks)", [0, 1, 2]),
        ("sum(Risks.points)", [None, 3, 8]),
        ("sum(Risks.points) > 3", [None, False, True]),
    ],
)
def test_the_list_of_a_table_can_be_searched_counted_and_added_up(feel, expected):
    rows = '> 1 | "big" | 3', '> 2 | "old" | 5'
    risks = decision("Risks", table(["x"], ["name", "points"], *rows, policy="COLLECT"))

    rules = read(risks, decision("z", literal(feel), "Risks"))

    assert [decided(rules, x=x)["z"] for x in (1, 2, 3)] == expected


BAND = knowledge("Size band", ["size", "cut"], table(["size"], ["band"], '< cut | "S"', '- | "L"'))
INVOCATION = f"""<invocation>{literal("Size band")}
  <binding><parameter name="cut"/>{literal("10")}</binding>
  <binding><parameter name="size"/>{literal("2 * x")}</binding>
</invocation>"""


def test_a_business_knowledge_model_that_the_target_does_not_call_is_passed_over():
    rules = read(BAND, decision("z", INVOCATION), decision("y", literal("x > 1")), target="y")

    assert decided(rules, x=2) == {"y": True}


def test_a_label_does_not_rename_an_input_or_an_output():
    pay = given("Net_pay", "number").replace("<inputData ", '<inputData label="Net pay" ')
    outputs = ["ok", '<output name="Max_sum" label="Max sum"/>']

    rules = read(pay, decision("z", table(["Net_pay"], outputs, "> 1 | true | 5")))

    assert decided(rules, Net_pay=2) == {"ok": True, "Max_sum": 5}


@pytest.mark.parametrize(
    ("target", "says"),
    [("Tarif", "did you mean `Tariff`"), ("Days", "`Days` is an output of the decision `Tariff`")],
)
def test_a_target_that_is_no_decision_is_refused(target, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(*SHIPPING, target=target)


def test_a_long_chain_needs_no_recursion():
    chain = [decision(f"d{n}_", literal(f"d{n - 1}_ + 1"), f"d{n - 1}_") for n in range(1, 600)]

    rules = read(*reversed(chain), decision("d0_", literal("x")), given("x", "number"))

    assert rules.predict({"x": 1}).tolist() == [600]


@pytest.mark.parametrize(
    ("nodes", "says"),
    [
        (
            [decision("a", literal("b"), "b"), decision("b", literal("a"), "a")],
            "require each other",
        ),
        ([decision("a", literal("b"), "b")], "`#b` is not in this file"),
        ([decision("a", "")], "`a` has no table or expression"),
        ([decision("a", "<relation/>")], "a boxed `relation`"),
        ([PARCEL, decision("a", literal("The parcel.To.Zoen"))], "did you mean `Zone`"),
        ([PARCEL, decision("a", literal("The parcel.Packed = null"))], "has the type `time`"),
        ([PARCEL, decision("a", literal('"x" in The parcel.Labels'))], "has the type `list`"),
        ([PARCEL, TARIFF, decision("a", literal("Tariff > 1"), "Tariff")], "several outputs"),
        ([BAND, decision("a", literal("Size band(1, 2)"))], "knowledge model `Size band`"),
        ([BAND, decision("a", INVOCATION)], "knowledge model `Size band`"),
        ([decision("a", table(["x"], ["z"], '1 | "a"', "2 | 0"))], "number in one row, and text"),
        ([decision("a", table(["x"], ["<output/>"] * 2, "1 | 2 | 3"))], "has no name"),
    ],
)
def test_what_cannot_be_read_is_refused_at_its_line(nodes, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s)(?=.*<rules>:\d+).*{says}"):
        read(*nodes)


def modelled(name, box, *required):
    """Camunda's Modeler gives a table no variable."""
    return decision(name.title(), box, *required, id=name, has_variable=False)


def in_camunda(*nodes, version=7, **options):
    platform = {7: "Camunda Platform", 8: "Camunda Cloud"}[version]
    return read(*nodes, attributes=f'{CAMUNDA} m:executionPlatform="{platform}"', **options)


LOAD = modelled("load", table(["crates: integer"], ["weight: double"], "> 5 | 2.5", " | 1"))
TRUCK = modelled("truck", table(["weight: double"], ["kind", "crew"], '> 2 | "big" | 2'), "load")


def test_camunda_7_passes_on_outputs_by_their_names_to_any_depth():
    fee = modelled("fee", table(["kind"], ["euros"], '"big" | weight * crew', "| 0"), "truck")

    rules = in_camunda('<inputData id="i" name="Number of crates"/>', LOAD, TRUCK, fee)

    assert decided(rules, crates=6) == {"weight": 2.5, "kind": "big", "crew": 2, "euros": 5}
    assert list(rules.model.attribute) == ["crates"]
    for target in ("Truck", "truck", "kind"):
        assert decided(in_camunda(LOAD, TRUCK, fee, target=target), crates=6)[target] == "big"


def test_a_column_without_an_expression_may_stand_for_a_required_output():
    column = f'<input c:inputVariable="weight">{text("inputExpression", "")}</input>'

    rules = in_camunda(LOAD, modelled("d", table([column], ["z"], "> 2 | 1"), "load"))

    assert decided(rules, crates=6) == {"weight": 2.5, "z": 1}


def test_an_attribute_of_camundas_marks_its_file():
    box = table([NAMED], ["z"], "n < limit | 1")
    prefix = ' xmlns:c="http://camunda.org/schema/1.0/dmn"'

    rules = read(given("Count"), modelled("d", box), attributes=prefix)

    assert decided(rules, count=1, limit=2) == {"z": 1}


def test_camunda_8_passes_on_results_by_the_ids_of_decisions():
    truck = TRUCK.replace("<text>weight", "<text>load")
    fee = modelled("fee", table(["truck.kind"], ["euros"], '"big" | truck.crew + crew'), "truck")

    rules = in_camunda(
        LOAD, truck.replace('"crew"', '"men"'), fee.replace(".crew", ".men"), version=8
    )

    assert decided(rules, crates=6, crew=10)["euros"] == 12
    assert list(in_camunda(LOAD, TRUCK, version=8).model.attribute) == ["weight"]


NAMED = f'<input c:inputVariable="n">{text("inputExpression", "count")}</input>'
IN_JUEL = (
    f"""<input>{text("inputExpression", "${order.total}", ' expressionLanguage="juel"')}</input>"""
)
SPAN = '[date and time("2024-01-01T00:00:00")..date and time("2024-01-31T23:59:59")]'


@pytest.mark.parametrize(
    ("head", "cell", "fits", "other"),
    [
        (NAMED, "n > 1 and n < limit", {"count": 2, "limit": 3}, {"count": 3, "limit": 3}),
        ("code: string", 'starts with(cellInput, "A")', {"code": "AB"}, {"code": "BA"}),
        ("code: string", "'A'", {"code": "A"}, {"code": "B"}),
        ("code: string", "age > 18", {"age": 19}, {"age": 18}),
        ("age: string", "> 18", {"age": 19}, {"age": 18}),
        (NAMED.replace(">count<", "><"), "> 1", {"n": 2}, {"n": 1}),
        (f'<input label="Age">{text("inputExpression", "")}</input>', "1", {"Age": 1}, {}),
        ("", "age > 18", {"age": 19}, {"age": None}),
        ("`order-size`: long", "< 5", {"order-size": 4}, {"order-size": 5}),
        (IN_JUEL, ">= 5", {"order.total": 5}, {"order.total": 4}),
        ("due: date", SPAN, {"due": "2024-01-31"}, {"due": "2024-02-01"}),
        ("due: date", SPAN.replace("T00", "T12"), {"due": "2024-01-02"}, {"due": "2024-01-01"}),
    ],
)
def test_camundas_cells(head, cell, fits, other):
    rules = in_camunda(modelled("d", table([head], ["z"], f"{cell} | true", " | false")))

    assert [decided(rules, **row)["z"] for row in (fits, other)] == [True, False]


def test_no_whole_number_lies_between_two_neighbours():
    def unique(type):
        return modelled("d", table([f"n: {type}"], ["z"], "< 5 | 1", "> 4 | 2", policy="UNIQUE"))

    assert decided(in_camunda(unique("integer")), n=5) == {"z": 2}
    with pytest.raises(rb.RulebridgeError, match="give different answers"):
        in_camunda(unique("double"))


def test_a_bare_word_is_a_variable_of_its_columns_type(notes):
    rules = in_camunda(modelled("d", table(["tier"], ["z", "who: string"], "Gold | 1 | Boss")))

    assert decided(rules, tier="a", Gold="a", Boss="Ann") == {"z": 1, "who": "Ann"}
    assert "`Gold` is taken for an input; text would have double quotes" in notes.text


def test_a_script_is_refused_by_its_language():
    code = modelled("d", table(["x"], ["z"], "x > 1 && y | 1"))

    with pytest.raises(rb.RulebridgeError, match="the language `groovy`"):
        in_camunda(code.replace("<inputEntry", '<inputEntry expressionLanguage="groovy"'))


def test_empty_outputs():
    rows = '> 2 | | "why"', '> 1 | "a" | ', " | | "
    first, listed = (
        table(["x"], ["z", "w"], *r, policy=p) for r, p in ((rows, "FIRST"), (rows[1:], "COLLECT"))
    )

    rules = in_camunda(modelled("d", first))

    assert [decided(rules, x=x) for x in (3, 2, 1)] == [
        {"z": None, "w": "why"},
        {"z": "a", "w": None},
        {"z": None, "w": None},
    ]
    assert decided(in_camunda(modelled("d", listed)), x=2) == {"z": ["a"], "w": [None]}


@pytest.mark.parametrize(
    "code",
    [
        definitions(*SHIPPING),
        definitions(LOAD, TRUCK, attributes=CAMUNDA),
    ],
    ids=["context", "camunda"],
)
def test_a_damaged_graph_gives_an_error_and_no_traceback(code):
    assert_damage_is_survived(code, "dmn")


def test_a_type_may_start_with_a_capital():
    rules = read(decision("size", table(["guests: Integer"], ["size"], '> 4 | "large"')))

    assert any("takes no fraction" in caveat for caveat in rules.caveats)
