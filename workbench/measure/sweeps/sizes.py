"""Sizes and other whole numbers as people type them, in commands and in the explorer."""

import re

MAX_COUNTS = 100_000

_NUMBER = re.compile(r"([-+]?)(\d{1,19})(?:(\^|\*\*|<<|e)(\d{1,2}))?")
_IN_THOUSANDS = r"(?<![\w^*<])[1-9]\d{0,2}(?:,\d{3}(?![\w^*<]))+"


def parse_counts(name: str, text: str) -> list[int]:
    """The values of the axis `name`, between commas, semicolons or spaces, without repeats.

    Each is a number, as 4096, 1,024, 1_000, 1e6, 2^12, 2**12 or 1<<12, or a range, as 8..24.
    """
    plain = re.sub(r"(?<=\d)_(?=\d)", "", text.lower())
    plain = re.sub(r"\s*(\^|\*\*|<<|\.\.)\s*", r"\1", plain)
    if name == "size":
        plain = _join_thousands_of_sizes(plain)
    plain = re.sub(r"(?<=\d),(?=0\d\d\b)", "", plain)  # No number in a list starts with 0.

    counts: list[int] = []
    for word in re.findall(r"[^\s,;]+", plain) or [""]:
        ends = [_number(name, end, word) for end in word.split("..", 1)]
        if ends[0] > ends[-1]:
            raise ValueError(f"{name} {word} is an empty range: write the lower end first")
        if len(counts) + ends[-1] - ends[0] >= MAX_COUNTS:
            raise ValueError(f"{name} takes at most {MAX_COUNTS:,} values, and {word} makes more")
        counts += range(ends[0], ends[-1] + 1)
    return list(dict.fromkeys(counts))


def _join_thousands_of_sizes(text: str) -> str:
    """1,048,576 can only be one size, but 16,777,216 could as well be three."""
    text = re.sub(
        _IN_THOUSANDS, lambda run: run[0].replace(",", "") if ",0" in run[0] else run[0], text
    )
    for word in re.findall(r"[^\s;]+", text):
        if re.fullmatch(rf"{_IN_THOUSANDS}(,{_IN_THOUSANDS})*,?", word):
            joined = re.sub(_IN_THOUSANDS, lambda run: run[0].replace(",", ""), word)
            listed = word.replace(",", ", ")
            raise ValueError(f"size {word} may be one or several: write {joined}, or {listed!r}")
    return text


def _number(name: str, text: str, word: str) -> int:
    if not (found := _NUMBER.fullmatch(text)):
        raise ValueError(f"{name} takes whole numbers, such as 128, 2^20 or 8..24, not {word!r}")
    sign, base, operator, power = found[1], int(found[2]), found[3], int(found[4] or 1)
    number: int = {"<<": base << power, "e": base * 10**power}.get(operator, base**power)
    return -number if sign == "-" else number


def count_text(count: int) -> str:
    """As people would type it, and `parse_counts` reads it."""
    return f"2^{count.bit_length() - 1}" if count.bit_count() == 1 else f"{count:,}"
