import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bots.markdown import split, units

seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)

words = st.text("ab한😀", min_size=1, max_size=8)
lines = st.lists(words, min_size=1, max_size=4).map(" ".join)
paragraphs = st.lists(lines, min_size=1, max_size=8).map("\n".join)
code_blocks = st.builds(
    "{0}{1}\n{2}\n{0}".format,
    st.sampled_from(["```", "````", "~~~"]),
    st.sampled_from(["", "python"]),
    st.lists(lines | lines.map("    {}".format), min_size=1, max_size=20).map("\n".join),
)
answers = st.lists(paragraphs | code_blocks, max_size=6).map("\n\n".join)


def lines_as_read(markdown):
    """Each line that a Markdown parser finds, with the language if it is code."""
    return [
        (token.info if token.type == "fence" else None, line)
        for token in MarkdownIt().parse(markdown)
        for line in token.content.splitlines()
    ]


@seeded
@given(answers, st.integers(100, 300))
def test_each_line_is_still_prose_or_code_when_the_parts_are_read_alone(answer, limit):
    parts = split(answer, limit)

    assert [line for part in parts for line in lines_as_read(part)] == lines_as_read(answer)
    for part in parts:
        assert lines_as_read(f"{part}\n\nafter")[-1] == (None, "after"), "a fence was left open"


@seeded
@given(answers.filter(bool))
def test_an_answer_that_just_fits_is_left_alone(answer):
    assert split(answer, max(units(answer), 2)) == [answer]


@seeded
@given(st.lists(words, max_size=60), st.integers(16, 50))
def test_a_long_line_is_cut_between_words(said, limit):
    assert " ".join(split(" ".join(said), limit)).split() == said


@pytest.mark.parametrize("blank", ["", " ", "\n\n", " \r\n\t"])
def test_blank_text_has_no_parts(blank):
    assert split(blank, 10) == []


def test_a_paragraph_moves_whole_to_the_next_part():
    assert split("one two\n\nthree\nfour five", 16) == ["one two", "three\nfour five"]


def test_a_heading_moves_to_the_next_part_with_its_text():
    assert split("one two three\n\n**More**\n\nfour five", 25) == ["one two three", "**More**\n\nfour five"]


def test_a_long_paragraph_is_cut_between_lines():
    assert split("one two\nthree four five", 16) == ["one two", "three four five"]


def test_an_emoji_counts_twice():
    assert split("😀" * 5, 5) == ["😀😀", "😀😀", "😀"]


@pytest.mark.parametrize("cluster", ["👩\u200d🚀", "👍🏽", "e\u0301", "\\*"])
def test_a_long_word_is_not_cut_inside_a_character_or_an_escape(cluster):
    for part in split(cluster * 30, 11):
        assert part.replace(cluster, "") == ""


def test_long_code_begins_under_its_introduction_and_is_fenced_in_every_part():
    code = "\n".join(f"print({number:>7})" for number in range(300))

    first, second, third = split(f"Like this:\n\n```python\n{code}\n```\n\nDone.", 2000)

    assert first.startswith("Like this:\n\n```python\nprint(")
    assert first.endswith(")\n```")
    assert second.startswith("```python\nprint(")
    assert second.endswith(")\n```")
    assert third.startswith("```python\nprint(")
    assert third.endswith("299)\n```\n\nDone.")


def test_a_fence_inside_a_longer_fence_is_code():
    parts = split("````md\n" + "```\ninner\n```\n" * 6 + "````", 50)

    assert len(parts) > 1
    assert all(part.startswith("````md\n") and part.endswith("\n````") for part in parts)


def test_code_in_a_list_loses_the_indentation_that_would_undo_its_fence():
    parts = split("10. ```sh\n" + "    echo hello\n" * 4 + "    ```\n11. Done.", 40)

    assert parts == [
        "10.\n```sh\necho hello\necho hello\n```",
        "```sh\necho hello\necho hello\n```",
        "11. Done.",
    ]


def test_code_that_the_model_left_open_is_closed_in_every_part():
    assert split("```\n" + "x = 1\n" * 5 + "x = 2", 26) == [
        "```\nx = 1\nx = 1\nx = 1\n```",
        "```\nx = 1\nx = 1\nx = 2\n```",
    ]


@pytest.mark.parametrize("scrap", ["`", "~", " ", "😀", "a\n\n", "```\n", "- ", "\\"])
def test_a_flood_of_one_scrap_is_split_like_anything_else(scrap):
    parts = split(scrap * 100_000 + "`end", 2000)

    assert max(map(units, parts)) <= 2000
    assert "end" in parts[-1]


def test_a_limit_too_small_for_an_emoji_is_refused():
    with pytest.raises(ValueError, match="at least two"):
        split("hi", 1)
