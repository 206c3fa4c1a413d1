import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harnesses_app.lib import line_diff, line_merge
from harnesses_app.lib.line_merge import merge_lines


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged", "overlaps"),
    [
        ("a||b||c", "A||b||c", "a||b||C", "A||b||C", []),
        ("a|b", "A|b", "a|B", "A|B", []),
        ("a\r|b\r|c", "A|b|c", "a\r|b\r|C", "A|b|C", []),
        ("a|=======|c", "<<<<<<< x|=======|c", "a|=======|>>>>>>> y", "<<<<<<< x|=======|>>>>>>> y", []),
        ("a||b||c", "A||x||c", "a||y||C", "A||x||C", [(3, "x", "y")]),
        ("a|b|c", "a|c", "a|B|c", "a|c", [(2, "", "B")]),
    ],
)
def test_changes_merge_unless_they_are_to_the_same_lines(base, mine, theirs, merged, overlaps):
    found = merge_lines(*(text.replace("|", "\n") for text in (base, mine, theirs)))
    assert found == (merged.replace("|", "\n"), overlaps)


@pytest.mark.lengthy
@settings(max_examples=50, deadline=None, derandomize=True)
@given(*[st.lists(st.sampled_from(["a", "b", "c", "", "new"]), max_size=8)] * 3)
def test_no_new_line_is_lost(base, mine, theirs):
    def named(lines, name):
        return [f"{name} {index}" if line == "new" else line for index, line in enumerate(lines)]

    mine, theirs = named(mine, "mine"), named(theirs, "theirs")
    text, overlaps = merge_lines(*map("\n".join, (base, mine, theirs)))
    assert all(line in text for line in mine if " " in line)
    assert all(line in text + "".join(each.theirs for each in overlaps) for line in theirs if " " in line)


def test_a_stretch_over_the_limit_is_one_overlap(monkeypatch):
    monkeypatch.setattr(line_merge, "MAX_LINES", 2)
    assert merge_lines("s\na\nb\nc", "s\nA\nb\nc", "s\na\nb\nC").overlaps == [(2, "A\nb\nc", "a\nb\nC")]


def test_long_texts_have_a_diff_too(monkeypatch):
    old = [str(number) for number in range(600)]
    new = [*old[:-1], "x"]
    assert (
        line_diff.unified_diff(old, new, "a", "b")
        == "--- a\n+++ b\n@@ -597,4 +597,4 @@\n 596\n 597\n 598\n-599\n+x"
    )
    monkeypatch.setattr(line_diff, "MAX_LINES", 0)
    assert line_diff.unified_diff(old, new, "a", "b").endswith("@@ -600,1 +600,1 @@\n-599\n+x")
