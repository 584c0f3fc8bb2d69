"""Labels that show every token, also the blank ones and the pieces of a character."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, groupby

START_LABEL = "⟨start⟩"

_WHITESPACE_SYMBOLS = {" ": "·", "\t": "⇥", "\n": "↵"}


@lru_cache(maxsize=8192)
def visible(text: str) -> str:
    """Returns the text, with a symbol for each character that would show nothing or mislead."""
    return _with_dotted_circle("".join(_visible_character(character) for character in text))


def _with_dotted_circle(label: str) -> str:
    """Puts ◌ in front of a label that starts with a combining mark, for the mark to sit on."""
    starts_with_mark = label and unicodedata.category(label[0]).startswith("M")
    return "◌" + label if starts_with_mark else label


def _visible_character(character: str) -> str:
    if character in _WHITESPACE_SYMBOLS:
        return _WHITESPACE_SYMBOLS[character]
    if character.isprintable() and character not in "\ufffd\ufe0e\ufe0f":
        return character
    return f"⟨U+{ord(character):04X}⟩"


def _is_escaped_byte(character: str) -> bool:
    """Whether this is `surrogateescape`'s stand-in for a byte that is not valid UTF-8."""
    return "\udc80" <= character <= "\udcff"


@lru_cache(maxsize=8192)
def label_single_piece(piece: bytes) -> str:
    """A token's label without its neighbours: parts of a character show as bytes."""
    parts = []
    for is_bytes, run in groupby(piece.decode(errors="surrogateescape"), _is_escaped_byte):
        text = "".join(run)
        raw = text.encode(errors="surrogateescape")
        parts.append(f"⟨{raw.hex(' ').upper()}⟩" if is_bytes else visible(text))
    return "".join(parts)


def label_pieces(pieces: list[bytes], last_character: str) -> list[str]:
    """Labels for the tokens of a text. The middle piece of 猫 reads `猫 2/3`.

    `last_character` completes the last piece where the limit on tokens cut a character.
    """
    labels = list(map(label_single_piece, pieces))
    # Only a run of pieces beyond ASCII can split a character.
    start = 0
    for is_ascii, run in groupby(pieces, bytes.isascii):
        group = tuple(run)
        stop = start + len(group)
        if not is_ascii:
            labels[start:stop] = _label_run(group, last_character if stop == len(pieces) else "")
        start = stop
    return labels


def _label_run(pieces: tuple[bytes, ...], last_character: str) -> list[str]:
    labels: list[str] = []
    group: list[bytes] = []  # pieces since the last boundary between both tokens and characters
    for piece, next_piece in zip(pieces, [*pieces[1:], b""], strict=True):
        group.append(piece)
        if not next_piece or next_piece[0] & 0xC0 != 0x80:  # which would continue a character
            labels += _label_group(tuple(group), "" if next_piece else last_character)
            group = []
    return labels


@lru_cache(maxsize=8192)
def _label_group(pieces: tuple[bytes, ...], last_character: str) -> list[str]:
    """Labels consecutive tokens among which characters are split."""
    ends = list(accumulate(map(len, pieces)))
    joined = b"".join(pieces)
    last = last_character.encode()
    # The bytes of the last character that the limit on tokens cut off.
    missing = next((last[n:] for n in range(1, len(last)) if joined.endswith(last[:n])), b"")
    parts: list[list[str]] = [[] for _ in pieces]
    start = 0
    for character in (joined + missing).decode(errors="surrogateescape"):
        raw = character.encode(errors="surrogateescape")
        first_piece = bisect_right(ends, start)
        last_piece = bisect_right(ends, start + len(raw) - 1)
        start += len(raw)
        if first_piece == last_piece:
            parts[first_piece].append(
                label_single_piece(raw)
                if _is_escaped_byte(character)
                else _visible_character(character)
            )
            continue
        for index in range(first_piece, min(last_piece + 1, len(pieces))):
            total = "…" if last_piece == len(pieces) else last_piece - first_piece + 1
            parts[index].append(f"{visible(character)} {index - first_piece + 1}/{total} ")
    return [_with_dotted_circle("".join(part).rstrip()) for part in parts]


def phrase_label(label: str) -> str:
    """Gives a label of several words plain spaces between them."""
    return re.sub(r"(?<=[^·])·(?=[^·])", " ", label)


def set_label(labels: Sequence[str]) -> str:
    """Labels a set of tokens: “33–99” for consecutive numbers, “cat, dog”, or “cat and 3 more”."""
    if len(labels) < 2:
        return "".join(labels)
    words = [label.removeprefix("·") or label for label in labels]
    numbers = [int(word) for word in words if word.isascii() and word.isdigit() and len(word) < 10]
    if len(numbers) == len(words) > 2:
        consecutive = range(numbers[0], numbers[-1] + 1)
        if numbers == list(consecutive[:2000]):  # the slice bounds the size of the list
            return f"{words[0]}–{words[-1]}"
    return ", ".join(words) if len(words) < 4 else f"{words[0]} and {len(words) - 1} more"
