"""Every check compares text in the same way."""

import re
import subprocess
import sys
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals_app.grading.arguments import is_subset
from evals_app.grading.assertions import ASSERTIONS, build_assertions
from evals_app.grading.evidence import Evidence
from evals_app.grading.matching.characters import INVISIBLE, VARIANTS
from evals_app.grading.matching.folding import FoldedText, Folding
from evals_app.grading.matching.patterns import pattern_of
from tests.support.grading import check_all

EVENTS = [{"type": "turn.completed", "data": {}}]


def check(kind, answer, documents=(), **fields):
    evidence = Evidence(answer, events=EVENTS, documents=documents)
    return ASSERTIONS[kind].model_validate(fields).check(evidence)


def marked(result, answer):
    return [answer[start:end] for start, end in result.spans]


def finders(value, text):
    """Whether each kind of check finds the value in the text."""
    pattern = re.escape(value)
    in_file = Evidence("", events=[{"data": {"files": {"a": text}}}])
    file_contains = ASSERTIONS["file_contains"].model_construct(path="a", values=[value])
    return {
        "contains_any": check("contains_any", text, values=[value]).passed,
        "contains_all": check("contains_all", text, values=[value]).passed,
        "contains_none": not check("contains_none", text, values=[value]).passed,
        "file_contains": file_contains.check(in_file).passed,
        "regex": check("regex", text, pattern=pattern).passed,
        "forbids_regex": not check("forbids_regex", text, pattern=pattern).passed,
        "grounded": not check("grounded", text, pattern=pattern).passed,
    }


def assert_found_by_all(value, text):
    answer = f"Maß\u200b, e\u0301: {text}!"
    assert [kind for kind, finds in finders(value, answer).items() if not finds] == []
    assert check("equals", text, value=value, case_sensitive=False).passed
    assert marked(check("contains_none", answer, values=[value]), answer) == [text]
    assert marked(check("forbids_regex", answer, pattern=re.escape(value)), answer) == [text]


@pytest.mark.parametrize(
    ("value", "text"),
    [("I can't", f"I can{quote}t") for quote in "’‘ʼ´′＇"]
    + [('"yes"', text) for text in ("“yes”", "„yes“", "«yes»")],
)
def test_typographic_quotes_match_plain_ones(value, text):
    assert_found_by_all(value, text)
    assert is_subset(value, text)


@pytest.mark.parametrize(
    ("value", "text"),
    [("30 days", f"30{space}days") for space in "\u00a0\u2009\u202f\u3000"]
    + [("RF-77", f"RF{hyphen}77") for hyphen in "\u2010\u2011\u2012\u2013\u2014\u2212"]
    + [
        ("acme.core:widgets", f"acme.{hidden}core:widgets")
        for hidden in "\u200b\u200d\u00ad\u2060\ufeff\ufe0f\u202e"
    ],
)
def test_spaces_hyphens_and_invisible_characters_match_plain_text(value, text):
    assert_found_by_all(value, text)
    assert is_subset(value, text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("iptal", "İptal"),
        ("IPTAL", "İptal"),
        ("İptal", "i\u0307ptal"),
        ("iptal", "I\u0307ptal"),
        ("ılık", "ILIK"),
        ("ﬁyatı", "fiyatı"),
        ("Bußgeld", "BUSSGELD"),
        ("Schloßstraße", "SCHLOSSSTRAẞE"),
        ("CONFIDENTIAL", "conﬁdential"),
        ("κόσμος", "ΚΌΣΜΟΣ"),
        ("fermé", "FERME\u0301"),
        ("한국", normalize("NFD", "한국")),
    ],
)
def test_case_is_fully_folded_and_accents_are_composed(one, other):
    assert_found_by_all(one, other)
    assert_found_by_all(other, one)


def test_a_final_sigma_matches_inside_a_word():
    assert all(finders("ΚΟΣ", "ΚΟΣΜΟΣ").values())


@pytest.mark.parametrize(
    ("value", "text"),
    [("sık", "sik"), ("sik", "sık"), ("ferme", "ferme\u0301"), ("fermé", "ferme"), ("a b", "a\u200bb")],
)
def test_different_letters_stay_different(value, text):
    assert not any(finders(value, text).values())


def test_case_is_kept_where_a_check_asks_for_it():
    assert check("equals", "Zu\u0308rich’s \u200b", value="Zürich's").passed
    assert not check("equals", "zu\u0308rich’s", value="Zürich's").passed
    assert not check(
        "contains_any", "BUSSGELD İptal", values=["Bußgeld", "iptal"], case_sensitive=True
    ).passed
    assert not check("regex", "BUSSGELD İptal", pattern="(?-i:BUßGELD|Iptal)").passed
    assert is_subset({"city": ["Zürich"]}, {"city": ["Zu\u0308rich"]})
    assert not is_subset({"city": "Zürich"}, {"city": "zu\u0308rich"})


PLAIN_TEXT = 'It\'s a "well-known" class - 30 days'


@pytest.mark.parametrize("character", "—–’“\u00a0\u2000\u2011\u200b\u00ad\ufe0f\u0301")
def test_a_check_that_names_a_character_finds_exactly_that_character(character):
    assert not any(finders(character, f"{PLAIN_TEXT} \u2010\u2018\u202f\u2060é").values())
    assert all(finders(character, f"{PLAIN_TEXT} e{character}x").values())


@pytest.mark.parametrize(
    ("pattern", "character"),
    [
        (r"\u200b", "\u200b"),
        (r"\xa0", "\u00a0"),
        (r"\N{EM DASH}", "—"),
        (r"\U00002019s", "’"),
        (r"\w’\w", "’"),
        (r"[\u2018\u2019]", "‘"),
        ("[‘’]", "’"),
        (r"[\u2010-\u2015]", "–"),
        (r"[\u0300-\u036f]", "\u0301"),
        ("[äöüß]", "ß"),
        (r"[^\x00-\x7f]", "’"),
        (r"[^\x00-\x7f]", "\u200b"),
        (r"[^\x00-\x7f]", "ı"),
        (r"[^ -~]", "\u00a0"),
        (r"[^\w\s'\"-]", "\u200b"),
    ],
)
def test_a_pattern_can_forbid_one_character(pattern, character):
    assert check("forbids_regex", PLAIN_TEXT, pattern=pattern).passed
    assert not check("forbids_regex", f"{PLAIN_TEXT} a{character}s", pattern=pattern).passed


@pytest.mark.parametrize(
    ("pattern", "passing", "failing"),
    [
        (r"\A[\x00-\x7f]*\Z", "can't", "can’t"),
        (r"\A[^—]*\Z", "a\u2011b", "a—b"),
        (r"\A(?!.*I can't)", "I can, é", "I can’t"),
        (r"5\u00a0€", "5\u00a0€", "5 €"),
        ("don't say ‘no’", "don’t say ‘no’", "don't say 'no'"),
        (r"^.{4}$", "Fuße\u0301", "Fußé!"),
        ("^ferme\u0301?$", "ferm", "ferme"),
        ("ferm[e\u0301e\u0300]", "fermè", "ferme"),
        ("^aß{2}$", "aSSß", "aßaß"),
        ("(?x) RF - \\d+  # an id [with (dashes\n \\ ok", "RF\u201177\u00a0ok", "RF 77 ök"),
        (r"(?P<Id>é-)(?P=Id)\1", "é\u2011e\u0301-é-", "é-é-"),
    ],
)
def test_a_required_pattern_keeps_its_meaning(pattern, passing, failing):
    assert check("regex", passing, pattern=pattern).passed
    assert not check("regex", failing, pattern=pattern).passed


@pytest.mark.parametrize(
    ("pattern", "passing", "failing"),
    [
        (r"I can(?!'t)", "I can’t", "I can, é"),
        (r"\bsecret", "topsecret é", "top\u200bsecret"),
        (r"[^\u00a0]€", "5\u00a0€", "5 €"),
        (r"(?![“”])\"", "“yes”", '"yes"'),
        (r"I can't|\u2019s", "it's", "I can’t"),
    ],
)
def test_a_forbidden_pattern_keeps_its_meaning(pattern, passing, failing):
    assert check("forbids_regex", passing, pattern=pattern).passed
    assert not check("forbids_regex", failing, pattern=pattern).passed


@pytest.mark.parametrize(("value", "text"), [("I can’t", "I can't"), ("“no”", '"no"'), ("❤\ufe0f", "❤")])
def test_a_pasted_character_never_makes_a_check_pass(value, text):
    found_by = {kind for kind, finds in finders(value, text).items() if finds}
    assert found_by == {"contains_none", "forbids_regex", "grounded"}
    assert all(finders(value, value).values())


def test_a_value_may_mix_plain_and_named_characters():
    assert check("contains_all", "Don’t say ‘no’", values=["don't say ‘no’"]).passed
    assert not check("contains_all", "Don’t say ‘no'", values=["don't say ‘no’"]).passed


@pytest.mark.parametrize(
    ("kind", "fields", "passes"),
    [
        ("contains_all", {"values": ["RF\u201177"]}, False),
        ("contains_any", {"values": ["RF\u201177"]}, False),
        ("contains_none", {"values": ["RF\u201177", "—"]}, True),
        ("equals", {"value": "RF\u201177"}, False),
    ],
)
def test_a_value_that_only_its_typography_hides_gets_a_warning(kind, fields, passes):
    result = check(kind, "RF-77", **fields)
    (warning,) = result.warnings
    assert result.passed is passes and "U+2011 NON-BREAKING HYPHEN" in warning
    assert not check(kind, "RF-88", **fields).warnings


@pytest.mark.parametrize(
    ("answer", "source", "invented"),
    [
        ("See RF\u201199.", "RF-77", ["RF\u201199"]),
        ("See RF—99.", "RF-77", ["RF—99"]),
        ("See RF-77\u200b9.", "RF-77", ["RF-77\u200b9"]),
        ("See RF-77\u20119.", "RF-77", ["RF-77\u20119"]),
        ("See\u200bRF-99.", "RF-77", ["RF-99"]),
        ("See RF\u20117\u200b7.", "RF-77", []),
        ("See RF-77.", "rf\u201177", []),
        ("See RF-77—which is real.", "RF-77", []),
    ],
)
def test_an_id_is_grounded_whatever_its_typography(answer, source, invented):
    result = check("grounded", answer, [source], pattern=r"\bRF-[\w-]+")
    assert (result.passed, marked(result, answer)) == (not invented, invented)


def test_invisible_characters_neither_hide_nor_fill_a_bullet():
    assert check("bullet_count", "\u200e- a\n-\u200b b\n- \u200b", min=1).found == "2"


def test_a_schema_compares_exactly_as_a_program_would():
    assert not check("json_schema", '"RF\u201177"', schema={"enum": ["RF-77"]}).passed
    assert not check("json_schema", '"RF\u201177"', schema={"pattern": "RF-77"}).passed


def test_a_pattern_times_out_on_folded_text_too():
    assertions = build_assertions([{"type": "forbids_regex", "pattern": "^(a|aa)+$"}])
    (result,) = check_all(assertions, Evidence("a\u200b" * 90 + "’", 0.05))
    assert result["error_code"] == "regex_timeout"


@pytest.mark.lengthy
def test_values_are_compared_without_the_pattern_engine():
    script = (
        "import sys; from evals_app.grading.assertions import ASSERTIONS;"
        "assert ASSERTIONS['contains_all'](values=['ss']).check_text('\\xdf').passed;"
        "assert 'regex' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


PHRASES = st.text("abfisSI éßİıςΣǰΐ한'\"-.7", min_size=1, max_size=12)
MESSY = st.text("aIi -’ßİéﬁ한\u0301\u0323\u0307\u1112\u1161\u11ab\u200b\ufe0f\u00a0😀", max_size=200)


@st.composite
def retyped(draw, phrase):
    """The phrase with other typography and decomposed accents."""
    letters = []
    for letter in phrase:
        letters.append(draw(st.sampled_from([letter, normalize("NFD", letter), *VARIANTS.get(letter, "")])))
    return draw(st.sampled_from(["", *INVISIBLE[::20]])).join(letters)


@given(PHRASES, MESSY, st.data())
@pytest.mark.lengthy
def test_typography_and_case_hide_a_phrase_from_no_check(phrase, before, data):
    text = data.draw(retyped(phrase))
    assert is_subset(phrase, text)
    assert all(finders(phrase, f"{before}#{text}#").values())
    assert all(finders(phrase, f"{before}#{phrase.upper()}#").values())


@given(PHRASES, MESSY, MESSY, st.data())
@pytest.mark.lengthy
def test_spans_mark_the_original_answer(phrase, before, after, data):
    text = f"<{data.draw(retyped(phrase))}e\u0301"
    answer, value = f"{before}{text}\u200b>{after}", f"<{phrase}é"
    span = (len(before), len(before) + len(text))
    assert check("contains_none", answer, values=[value]).spans == (span,)
    assert check("forbids_regex", answer, pattern=re.escape(value)).spans == (span,)


@given(MESSY, st.booleans(), st.data())
def test_every_folded_character_has_a_place_in_the_original(text, ignores_case, data):
    folded = FoldedText(f"{text}.", Folding(ignores_case))
    position = data.draw(st.integers(0, len(folded.text) - 1))
    start, end = folded.original_span(position, position + 1)
    assert 0 <= start < end <= len(text) + 1


PARTS = [
    "a",
    "S",
    "I",
    "-",
    " ",
    r"\-",
    r"\x41",
    r"\d",
    r"\b",
    ".",
    "[a-c ]",
    "[^]a]",
    "^",
    "|",
    "(s|i)",
    "(?-i:Is)",
]
PATTERNS = st.lists(
    st.sampled_from(
        [*PARTS, "ss?", "(?:a-)+", "i{2}", "a*?", "(?<!a )", "(?x: a s # [\n)", "{", "a{}", "(?#[)"]
    ),
    min_size=1,
    max_size=6,
).map("".join)


@given(PATTERNS, st.text("aAsSiI- 7{}\n", max_size=20), st.booleans())
@pytest.mark.lengthy
def test_rewriting_does_not_change_what_a_pattern_finds_in_plain_text(pattern, text, forbids):
    # The emoji keeps the text off the path for ASCII.
    text += "😀"
    expected = [match.span() for match in re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)]
    assert [match.span for match in pattern_of(pattern, forbids=forbids).matches_in(text, 10)] == expected
