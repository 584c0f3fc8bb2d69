"""Reading text as people really save it, and writing without ever leaving half a file."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from headscope.models.errors import HeadscopeError, first_line
from headscope.models.limits import MAX_BYTES, plain_newlines

Content: TypeAlias = bytes | Iterable[bytes]

CHUNK = 1_000_000  # bytes

# UTF-32's marks begin with UTF-16's, so they come first.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise HeadscopeError(f"{path} cannot be opened: {first_line(error)}.") from error
    if len(data) > MAX_BYTES:
        raise HeadscopeError(f"{path.name} is larger than the limit of 1 MB. Open a part of it.")
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HeadscopeError(
            f"{path.name} is not UTF-8 or UTF-16 text (line {line}). It may be in a legacy "
            "encoding, such as Windows-1252 or GB18030: save it as UTF-8."
        ) from error
    if "\0" in text:
        raise HeadscopeError(f"{path.name} is not a text file. Open plain text, saved as UTF-8.")
    return plain_newlines(text.lstrip("\ufeff"))


def _encoding(data: bytes) -> str:
    for mark, encoding in MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero bytes that its Latin letters have on one side.
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) > len(data) / 4 and min(even, odd) < len(data) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def in_chunks(content: Content) -> Iterator[bytes]:
    """Small enough that copying one never holds up another thread."""
    for part in [content] if isinstance(content, bytes) else content:
        for start in range(0, len(part), CHUNK):
            yield part[start : start + CHUNK]


def write_whole(path: Path, content: Content) -> None:
    """The old file is replaced only once the new one is complete."""
    from PySide6.QtCore import QSaveFile  # the command line imports this module before Qt

    def take(data: bytes) -> bool:
        while data and (written := file.write(data)) > 0:  # a disk that fills takes a part
            data = data[written:]
        return not data

    # With a buffer, a full disk would show only at the commit, which does not say why it failed.
    mode = QSaveFile.OpenModeFlag.WriteOnly | QSaveFile.OpenModeFlag.Unbuffered
    file = QSaveFile(str(path))
    try:
        well = file.open(mode) and all(map(take, in_chunks(content)))
        if well:
            with suppress(OSError):  # the commit would, but it holds the GIL as it waits
                os.fsync(file.handle())
    except BaseException:
        file.cancelWriting()
        file.commit()  # which now removes what was written
        raise
    if not (well and file.commit()):
        raise HeadscopeError(
            f"{path} was not written: {file.errorString()}. Choose another place, or make room."
        )
