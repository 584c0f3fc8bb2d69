"""Reads text files in any encoding, and writes files atomically."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from headscope.language import Message
from headscope.models.errors import HeadscopeError, first_line, size_text
from headscope.models.limits import MAX_BYTES, plain_newlines

Content: TypeAlias = bytes | Iterable[bytes]

EXCLUDED_ENCODINGS = ["utf-7", "hz"]  # plain text can look like their escapes
CHUNK_BYTES = 1_000_000


class TextFile(NamedTuple):
    """The decoded text of a file, with a remark if its encoding was guessed."""

    text: str
    remark: str = ""  # names its encoding, if that is an old one, which can only be guessed


def read_text(path: Path, limit: int = MAX_BYTES) -> TextFile:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise HeadscopeError(
            "{path} cannot be opened: {reason}.", path=path, reason=first_line(error)
        ) from error
    if len(data) > limit:
        raise HeadscopeError(
            "{name} is larger than the limit of {most}. Open a part of it.",
            name=path.name,
            most=size_text(limit),
        )
    import chardet  # slow to import, and most starts read no file

    encoding = chardet.detect(data, max_bytes=limit, exclude_encodings=EXCLUDED_ENCODINGS)[
        "encoding"
    ]
    try:
        text = data.decode(encoding or "")
    except (LookupError, UnicodeDecodeError) as error:
        raise HeadscopeError(
            "{name} is not a text file. Open plain text, saved as UTF-8.", name=path.name
        ) from error
    remark = Message(
        "{name} is read as {encoding}. If any letters look wrong, save it as UTF-8.",
        name=path.name,
        encoding=encoding,
    )
    is_unicode = str(encoding).lower().startswith(("utf", "ascii"))
    return TextFile(plain_newlines(text.lstrip("\ufeff")), "" if is_unicode else remark)


def in_chunks(content: Content) -> Iterator[bytes]:
    """Yields the content in chunks so small that copying one never holds up another thread."""
    parts = [content] if isinstance(content, bytes) else content
    for part in parts:
        # An empty part is yielded too, so that the caller can stop there.
        for start in range(0, max(len(part), 1), CHUNK_BYTES):
            yield part[start : start + CHUNK_BYTES]


def write_whole(path: Path, content: Content) -> None:
    """Writes a file atomically: the old one is replaced only once the new one is complete."""
    from PySide6.QtCore import QSaveFile  # the command line imports this module before Qt

    def write_all(data: bytes) -> bool:
        while data:
            n_written = file.write(data)  # a nearly full disk takes only a part
            if n_written <= 0:
                return False
            data = data[n_written:]
        return True

    # With a buffer, a full disk would show only at the commit, which does not say why it failed.
    mode = QSaveFile.OpenModeFlag.WriteOnly | QSaveFile.OpenModeFlag.Unbuffered
    file = QSaveFile(str(path))
    try:
        is_written = file.open(mode) and all(write_all(chunk) for chunk in in_chunks(content))
        if is_written:
            with suppress(OSError):  # the commit would sync too, but it holds the GIL as it waits
                os.fsync(file.handle())
    except BaseException:
        file.cancelWriting()
        file.commit()  # after cancelling, this removes what was written
        raise
    if is_written and file.commit():
        return
    advice = Message("Choose another place, or make room.")
    if is_written:  # only the replacing has failed
        advice = Message("If it is open in another program, close it there.")
    raise HeadscopeError(
        "{path} was not written: {reason}. {advice}",
        path=path,
        reason=file.errorString().rstrip("."),
        advice=advice,
    )
