"""The space that people leave out when they name the next word."""

from unicodedata import east_asian_width

CLOSERS = ",.;:!?)]”"


def as_next_word(word: str, text: str) -> str:
    """After a word, `are` means ` are`. Scripts that put no spaces between words get none."""
    last, first = text[-1:], word[:1]
    follows_word = last.isalnum() or (last != "" and last in CLOSERS)
    if not (follows_word and first.isalnum()) or east_asian_width(first) in "WF":
        return word
    inside_number = first.isdigit() and last in ".,:" and text[-2:-1].isdigit()
    return word if inside_number else f" {word}"
