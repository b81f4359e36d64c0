"""Our own part of an export: the helpers, which give the rules their meaning."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.reading.source import Source
from rulebridge.model import Policy

#: A dialogue of 0.3.0 that says this has the feature `listed`.
LISTED_IN_0_3 = "Where unknown or why is listed, it means that value"
_RESTORE = "copy it from a fresh export: only the rules and declarations can be edited"


@dataclass(frozen=True)
class Helper:
    """A Prolog clause or a CLIPS construct that is neither a rule nor a declaration."""

    name: str
    checksum: str
    span: Span


def check_helpers(
    source: Source, checksums: Checksums, found: Iterable[Helper], optional: Container[str] = ()
) -> None:
    """Refuse a helper that was added, edited or, unless it is `optional`, deleted."""
    by_name: dict[str, list[Helper]] = {}
    for helper in found:
        by_name.setdefault(helper.name, []).append(helper)
    for name, helpers in by_name.items():
        if name not in checksums.helpers:
            message = f"{quote(name)} is neither a rule nor a part of rulebridge's export"
            help = "write its tests out in the rules that use it, and delete it"
            raise source.error(helpers[0].span, message, help)
        expected = checksums.helpers[name]
        edited = [h for h, own in zip(helpers, expected, strict=False) if h.checksum != own]
        edited += helpers[len(expected) :]
        if edited or len(helpers) < len(expected):
            message = f"{quote(name)} is not as rulebridge wrote it, so answers may differ"
            raise source.error((edited[0] if edited else helpers[-1]).span, message, _RESTORE)
    for name in checksums.helpers:
        if name not in by_name and name not in optional:
            end = len(source.text.rstrip())
            raise source.error(
                Span(end, end),
                f"the file ends without {quote(name)}, which is a part of rulebridge's export",
                f"check that the file is whole, or {_RESTORE}",
            )


def check_policy(source: Source, checksums: Checksums, policy: Policy) -> None:
    """`policy` is the one that a reader takes the code for. No other may pass for it."""
    if checksums.policy != policy:
        raise source.error(
            None,
            f"this was exported under {quote(f'policy {checksums.policy}')}, and its code would "
            f"be read as `policy {policy}`",
            "check that the file is whole, or make the change in the rules and export them again",
        )


def checksums_of_0_3(format: str, policy: str, **features: bool) -> Checksums:
    """Those that an export of release 0.3.0 would carry. That release wrote none."""
    variant = {policy, *(name for name in features if features[name])}
    parts = (text for needs, text in _RELEASE_0_3[format].items() if variant >= set(needs.split()))
    return Checksums.read(f"policy: {policy};" + "".join(parts))


#: For each format, the checksums that count for an export that has all the features in their key.
_RELEASE_0_3: Mapping[str, Mapping[str, str]] = {
    "prolog": {
        "": """
            classify/2: 1a576d; value/3: d4864b; number_in/2: cc96b5; at_least/2: c24dbb efe89b;
            row_case/2: f71715; row_value/3: 954e40; type_of/2: 22d8ed; typed_value/3: 4085b5 680d20
            152281 4a138e bad955 b2ad44; whole_number/2: be9027; digit/1: 57f925; days_in_month/3:
            bc4303 fa181a 588268; comments: 000000 011321 026867 0279fe 05fc01 07107c 0c07b0 165fb0
            16becf 1826d7 1a33de 1ac34a 1e7953 213e09 23837d 23e688 2668f5 2a2b5b 30b794 35ced4
            36b2ca 383676 3cbde2 3cbe4b 3d18d5 3e27cd 426f0d 4286de 448045 47192b 47de32 4b0c86
            52f9de 53e061 551a6a 615916 6292c4 6589f3 670581 6a3364 6c4377 73c070 748d30 74d58c
            7567b1 78f723 797b66 7a8abd 7adfe8 7fc9a8 839545 871575 877570 8cd854 8ec12d 908af2
            90a492 a02568 a307bb a69892 a92ab8 a97422 aaaf4e b95b37 b9b47b bb9495 c05857 c3f7f5
            c744ca d05e75 d2fb4e d7e003 db72f4 de38cc e0240f e039d0 e2e0ab e46152 e627c3 ed7409
            f03466 f2a8ea f56abd f95c1a f95d5b fb5598 fb63b3 fef006;
        """,
        "interactive": """
            value/3: d4864b f47d11; status/2: 5813dc; first_need/2: 42e991; part_of/2: 8ddc98;
            say_rule/2: a83d45; name_variables/1: 6ba328; say/1: 9436c7 578916 735ee6 1b7346 49bb56;
            operand/3: 02f5ab; mere_lookup/2: ca2c4d; sign/2: dc80f2 b508b0 872aae 275822 88b689
            e13ecb bcc202 1cb08e 33a0c6 9ca483 036725 c1d048; set_test/3: ddde63 ab88f3; unnamed/2:
            29f8a1 82995d; say_float/1: caa9e7; formatted/3: ae90da 9ba345; consultation/0: 84de61;
            consultation/1: 23e34c; ask/3: ced2f6; expected/2: b807ec 259752 43ab6c fe8b1d edc70a;
            reply/4: 90daf9 ea124f 3671de c50b35; typed/3: 2976d4 e5c102 94f2f3 72b48c 3e64c5;
            typed_number/2: 8375aa; numeral/4: b0b9e8; plus_or_minus/1: 3aa593 f9f04f; digits/1:
            a76bd9 fdb4a0; rest_of_line/2: 8a130b 73bdd0; trimmed/2: 53ad12; after_blanks/2: e2bd24
            a5042e; lower_case/2: 5fe4c7; run_dialogue/0: 001bd6 afa61f; :- initialization: a9f9ae
            87803f 536d2b; drop_compiled_copy/0: def6ed;
        """,
        "large": ":- initialization: cfae91; assert_rule_base/0: 7d0ad8;",
        "listed": "consultation/0: 19abdb;",
        "first": "classify/3: 6fb2d7;",
        "vote": """
            classify/3: 01ad88; decision/3: e69d63 26c042; election/3: fbec77; total_weight/2:
            58c5df 0af985; highest/2: 418a24 ac5e86;
        """,
        "closest": """
            classify/3: 01ad88; decision/3: 8c17e1; like/3: be47bc; weights/2: 1ce438 12f91f;
            distance/3: 420c1e 3aa3d9; cost/2: 103a4b e9d14e c7abd5 f7f164; gap/4: 49b427 d51b4c;
            highest/2: 418a24 ac5e86;
        """,
        "interactive large": ":- initialization: cfae91 a9f9ae 87803f 536d2b;",
        "interactive first": """
            next_step/2: effb67; possible/2: 407d4a a473e9 853442 fdb128 ebea61; wording/2: eb54a2
            82268b 5ba0e6 958309 4de197 be9b63 ba2234 b47010 1df37f e2f065 444911 be681a 5d1a54
            c44f69 164b7b 310b26 a5743b 9aa967 4dc713 972a22 d3d323;
        """,
        "interactive vote": """
            next_step/2: 0ac333; finding/2: 35f423; can_win/2: 3dcb5e; possible/2: 407d4a a473e9
            853442 fdb128 ebea61; wording/2: eb54a2 82268b 5ba0e6 958309 4de197 be9b63 ba2234 b47010
            1df37f e2f065 444911 be681a 5d1a54 c44f69 164b7b 310b26 a5743b 9aa967 4dc713 972a22
            d3d323;
        """,
        "interactive closest": """
            next_step/2: 79ffbe; finding/2: ec77ac; possible_like/4: 104c1b; hopeful/3: e1e266
            9f5b69; possible/2: 407d4a a473e9 853442 fdb128 94e04a ebea61; wording/2: eb54a2 82268b
            5ba0e6 958309 4de197 be9b63 ba2234 b47010 1df37f e2f065 444911 be681a 5d1a54 c44f69
            164b7b 310b26 a5743b 9aa967 e2fa21 dc0797 4dc713 972a22 d3d323 b2f14c 792626 d96c54
            407adf 0bb102 8c5c40 dd764f;
        """,
    },
    "clips": {
        "": """
            deffunction is-missing: 19f2b0; deffunction is-number: f4fc7e;
            deffunction one-of: bd2e65; deffunction none-of: 5e2a21; deffunction is-boolean: 55911b;
            deffunction is-date: 99f803; deffunction day: 105e52; deffunction consists-of: d9c529;
            deffunction is-calendar-day: 6d2d14; comments: 000000 003305 023ad4 090eb0 094fd7 0e18d3
            129412 14a8b6 30b794 3500ca 383676 3845f8 3b2856 3bc662 3f0422 3f0bcf 4287c9 432c61
            4667cd 466aa8 493055 52f9de 53c7e9 546d24 59d42f 613704 6289b1 62eff4 650abf 6aba2b
            6b01ad 6c4919 729f8f 73885f 74d58c 754afe 7593ca 7ad2e3 7bb8e0 874d3f 8d505f 92661d
            a0a273 a21d93 b0601e bb9495 bd49f2 bfefa3 cbad75 cbb31e cbcd26 cd6ea6 ce8115 d07934
            d5f7b2 d61983 d7a3c6 d97272 da14e1 dbf867 eb47a2 ef084e f7e3a0;
        """,
        "interactive": """
            deftemplate question: d44e7f; defglobal ?*consulting*: 60d8ba;
            defglobal ?*asked*: ec6205; defglobal ?*answers*: c3e546; defglobal ?*rules*: a41917;
            deffunction is-unasked: 5ffa4f; deffunction readable: b8e597; deffunction spelt: 940769;
            deffunction joined: 930263; deffunction passes: 940dbe; deffunction in-words: 47fcde;
            deffunction holds: c446fb; deffunction connected: 8b852b; deffunction all-of: 78b8ae;
            deffunction any-of: 194ed5; deffunction weighed: 4ed73b; deffunction at-least: 41d506;
            deftemplate finding: 0f737f; deffunction note: ab6629; deffunction earliest: 933447;
            deffunction read-answer: b9ec89; deffunction typed-number: ea3b66;
            deffunction typed: 194723; deffunction expected: e14818; deffunction unquoted: 9e0c03;
            deffunction ask: d704f9; deffunction find-out: 62297d; deffunction try-answers: 37e19d;
            deffunction opaque-rules: 6f80c2; deffunction ask-what-is-needed: d17d80;
            deffunction reason: 954534; deffunction conclude: 746692;
            deffunction consultation: a8cfa1; deffunction main: 9451b2;
        """,
        "listed": "deffunction consultation: f8520c;",
        "vote": """
            defglobal ?*case*: 06be50; defglobal ?*answer*: 4556d4; defglobal ?*score*: e88bbf;
            defglobal ?*rank*: 8b16cd; deffunction is-ahead: 76ae92; deffunction consider: 22935f;
            deffunction no-votes: 68dd3f; defglobal ?*no-votes*: cdf46c;
            defglobal ?*totals*: fc0f86; deffunction vote: 563007; defrule open-case: 8421d0;
            defrule close-case: f6281d;
        """,
        "closest": """
            defglobal ?*case*: 06be50; defglobal ?*answer*: 4556d4; defglobal ?*score*: e88bbf;
            defglobal ?*rank*: 8b16cd; deffunction is-ahead: 76ae92; deffunction consider: 22935f;
            deffunction relative-similarity: fa3d63; defrule open-case: b9f745;
            defrule close-case: f6281d;
        """,
        "interactive first": """
            deffunction no-other-rule: 219a9f; deffunction try-rule: ca6fab;
            deffunction next-open-rule: 783d33;
        """,
        "interactive vote": """
            deffunction no-other-rule: 5d02b2; deffunction try-rule: faa071;
            deffunction next-open-rule: 11874f;
        """,
        "interactive closest": """
            deffunction no-other-rule: 219a9f; deffunction required: 6ee9ed;
            deffunction graded: aef620; deffunction trait: e820aa;
            deffunction range-in-words: 07080f; deffunction near: c9f80d; deffunction like: 729449;
            deffunction try-rule: fba5a1; deffunction next-open-rule: f1649c;
        """,
    },
    "python": {
        "": """
            predict: ef6f8f; explain: 3ac698; _any: 058ca8; _number: ad7f2a; _text: eeef99;
            _boolean: 8a7a96; _date: a14fcf; imports: collections.abc.Mapping datetime.date
            datetime.datetime math.isnan math.nan typing.Any; comments: 000000 4327dc 8a927e cab80b
            cc5bc0 dd259d dec92b fc29d8;
        """,
        "first": "predict_proba: aeea13 7cf655;",
        "vote": "predict_proba: 61c957 0ba918; _totals: a50090; _decide: 70cb4d;",
        "closest": """
            predict_proba: aeea13; typicality: 8ac72f; _relative: d789fb; _decide: 8817f3 feb20f
            9552b6;
        """,
    },
    "pmml": {
        "": """
            add2: 276467; add3: 6de5ed; add4: 4925a4; add5: a86646; add6: 92a326; add7: 3b34c1;
            add8: 01d209; add9: 07d88e; add10: 390fab; add11: d4a46b; add12: 88e112; add13: 29cb20;
            add14: 6267f7; add15: a753be; add16: 57b7e3; scale: 6eacd1; relative: f3cbb5;
            day: 229284; comments: 3845f8 7dc090 9e164a fcd5fa;
        """,
    },
}
