"""An export carries the checksums of its helpers, so that no reader depends on a template."""

import jinja2
import pytest

import rulebridge as rb
from rulebridge._support import templating
from rulebridge._support.files import resource
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.clips import writer as clips
from rulebridge.formats.prolog import writer as prolog
from rulebridge.formats.python import writer as python
from tests.formats.test_released import FILES
from tests.helpers.expert import POLICIES, changed, exported, text_of

#: For each format, its suffix, and a change to a helper that changes no answer.
CHANGES = {
    "python": (
        "py",
        "    if isnan(number):",
        "    # Only NaN is unequal.\n    if number != number:",
    ),
    "prolog": ("pl", "    Needed =< 0,", "    % Nothing is lacking.\n    0 >= Needed,"),
    "clips": ("clp", "(and (numberp ?value) (=", "; Also whole.\n(and TRUE (numberp ?value) (="),
    "pmml": ("pmml", "not a date: ", "no day: "),
}
EVERY_FORMAT = pytest.mark.parametrize("format", CHANGES)


@pytest.fixture
def later_release(monkeypatch):
    """A function that makes one of `CHANGES` in the templates."""

    def forget_checksums():
        for writer in (python, prolog, clips):
            writer._checksums.cache_clear()

    def change(format):
        _, old, new = CHANGES[format]
        loader = jinja2.FunctionLoader(lambda name: resource("templates", name).replace(old, new))
        environment = templating._ENVIRONMENT.overlay(loader=loader, bytecode_cache=None)
        monkeypatch.setattr(templating, "_ENVIRONMENT", environment)
        forget_checksums()

    yield change
    forget_checksums()


@EVERY_FORMAT
def test_a_changed_template_leaves_earlier_exports_readable(format, later_release):
    suffix, _, new = CHANGES[format]
    earlier, released = exported(format), FILES[f"first.{suffix}"].decode()
    expected = [str(rb.parse(code, format)) for code in (earlier, released)]

    later_release(format)

    assert new in exported(format)
    assert [str(rb.parse(code, format)) for code in (earlier, released)] == expected


@EVERY_FORMAT
def test_an_export_with_other_helpers_is_known_by_its_own_checksums(format, later_release):
    _, old, new = CHANGES[format]
    expected = str(rb.parse(exported(format), format))

    later_release(format)

    assert str(rb.parse(exported(format), format)) == expected
    with pytest.raises(rb.RulebridgeError, match="is not as"):
        rb.parse(changed(exported(format), new, old), format)


@EVERY_FORMAT
def test_an_edited_helper_of_0_3_0_is_refused_at_its_line(format):
    suffix, old, new = CHANGES[format]

    with pytest.raises(rb.RulebridgeError, match=r"(?s)is not as.*<rules>:\d+"):
        rb.parse(changed(FILES[f"first.{suffix}"].decode(), old, new), format)


@pytest.mark.parametrize("format", ["python", "prolog", "clips"])
def test_the_code_of_another_policy_does_not_pass_for_a_known_one(format):
    code = changed(exported(format), "policy: first;", "policy: last;")

    with pytest.raises(rb.RulebridgeError, match="exported under `policy last`"):
        rb.parse(code, format)


def test_the_edited_clause_of_a_predicate_is_named():
    code = changed(exported("prolog"), "Month, 30) :-", "Month, 31) :-")
    line = code[: code.index("[4, 6, 9, 11]")].count("\n") + 1

    with pytest.raises(rb.RulebridgeError, match=f"(?s)`days_in_month/3` is not as.*:{line}:"):
        rb.parse(code, "prolog")


def test_a_helper_may_be_copied_from_another_export():
    code = rb.parse("if x > 1 then a").export("clips")
    helper = "(deffunction is-boolean (?v) (or (eq ?v TRUE) (eq ?v FALSE)))"

    assert len(rb.parse(code + helper, "clips")) == 1


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("target", ["class", "case", "reason", "words", "t", "main"])
def test_the_target_may_have_a_name_that_the_clips_helpers_use(policy, target):
    rules = rb.parse(text_of(policy).replace("target decision", f"target {target}"))

    assert rb.parse(rules.export("clips", interactive=True), "clips").target == target


def test_checksums_come_back_from_their_lines():
    helpers = [(":- initialization", f"{number:06}") for number in range(40)]
    checksums = Checksums.of("vote", helpers, ["A  comment."], ["math.nan"])

    assert Checksums.read("\r\n  ".join(checksums.lines())) == checksums
    assert checksums.has_comment("A comment.")
    assert not checksums.has_comment("Another.")
