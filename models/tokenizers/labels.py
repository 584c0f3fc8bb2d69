"""Labels that show every token, also the blank ones and the pieces of a character."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, groupby

START_LABEL = "⟨start⟩"

_BLANKS = {" ": "·", "\t": "⇥", "\n": "↵"}


@lru_cache(maxsize=8192)
def visible(text: str) -> str:
    """The text, with a sign for each character that would show nothing or mislead."""
    return _seated("".join(_sign(character) for character in text))


def _seated(label: str) -> str:
    """The label, with a ring for a leading accent to sit on."""
    return "◌" + label if label and unicodedata.category(label[0])[0] == "M" else label


def _sign(character: str) -> str:
    if character in _BLANKS:
        return _BLANKS[character]
    if character.isprintable() and character not in "\ufffd\ufe0e\ufe0f":
        return character
    return f"⟨U+{ord(character):04X}⟩"


def _is_stray(character: str) -> bool:
    """Whether this is how `surrogateescape` keeps a byte that is no whole character."""
    return "\udc80" <= character <= "\udcff"


def label_alone(piece: bytes) -> str:
    """A token's label without its neighbours: parts of a character show as bytes."""
    parts = []
    for stray, run in groupby(piece.decode(errors="surrogateescape"), _is_stray):
        text = "".join(run)
        raw = text.encode(errors="surrogateescape")
        parts.append(f"⟨{raw.hex(' ').upper()}⟩" if stray else visible(text))
    return "".join(parts)


def label_pieces(pieces: list[bytes], last_character: str) -> list[str]:
    """Labels for the tokens of a text. The middle piece of 猫 reads `猫 2/3`.

    `last_character` completes the last piece where the limit on tokens cut a character.
    """
    labels: list[str] = []
    run: list[bytes] = []  # pieces since the last boundary between both tokens and characters
    for piece, following in zip(pieces, [*pieces[1:], b""], strict=False):
        run.append(piece)
        if following and following[0] & 0xC0 == 0x80:  # the next piece continues a character
            continue
        if len(run) == 1 and piece.isascii():
            labels.append(visible(piece.decode()))
        else:
            labels += _label_run(tuple(run), "" if following else last_character)
        run = []
    return labels


@lru_cache(maxsize=8192)
def _label_run(pieces: tuple[bytes, ...], last_character: str) -> list[str]:
    ends = list(accumulate(map(len, pieces)))
    joined = b"".join(pieces)
    last = last_character.encode()
    missing = next((last[n:] for n in range(1, len(last)) if joined.endswith(last[:n])), b"")
    parts: list[list[str]] = [[] for _ in pieces]
    start = 0
    for character in (joined + missing).decode(errors="surrogateescape"):
        raw = character.encode(errors="surrogateescape")
        first = bisect_right(ends, start)
        final = bisect_right(ends, start + len(raw) - 1)
        start += len(raw)
        if first == final:
            parts[first].append(label_alone(raw) if _is_stray(character) else _sign(character))
            continue
        for owner in range(first, min(final + 1, len(pieces))):
            total = "…" if final == len(pieces) else final - first + 1
            parts[owner].append(f"{visible(character)} {owner - first + 1}/{total} ")
    return [_seated("".join(part).rstrip()) for part in parts]


def set_label(labels: Sequence[str]) -> str:
    """Names some tokens as one: “33–99” for numbers in a row, or else “cat, dog and 3 more”."""
    if len(labels) < 2:
        return "".join(labels)
    words = [label.removeprefix("·") or label for label in labels]
    numbers = [int(word) for word in words if word.isascii() and word.isdigit() and len(word) < 10]
    if len(numbers) == len(words) > 2 and numbers == [*range(numbers[0], numbers[-1] + 1)[:2000]]:
        return f"{words[0]}–{words[-1]}"
    return ", ".join(words) if len(words) < 4 else f"{words[0]} and {len(words) - 1} more"
