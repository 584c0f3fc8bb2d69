"""Reading text as people really save it, and writing without ever leaving half a file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from headscope.language import Message
from headscope.models.errors import HeadscopeError, first_line, size_text
from headscope.models.limits import MAX_BYTES, plain_newlines

Content: TypeAlias = bytes | Iterable[bytes]

LIKE_ASCII = ["utf-7", "hz"]  # plain text can look like their escapes
CHUNK = 1_000_000  # bytes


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
        most = size_text(limit)
        raise HeadscopeError(
            "{name} is larger than the limit of {most}. Open a part of it.",
            name=path.name,
            most=most,
        )
    import chardet  # slow to import, and most starts read no file

    encoding = chardet.detect(data, max_bytes=limit, exclude_encodings=LIKE_ASCII)["encoding"]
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
    for part in [content] if isinstance(content, bytes) else content:
        for start in range(0, len(part) or 1, CHUNK):  # an empty part is a chance to stop
            yield part[start : start + CHUNK]


def write_whole(path: Path, content: Content) -> None:
    """Writes a file atomically: the old one is replaced only once the new one is complete."""
    from PySide6.QtCore import QSaveFile  # the command line imports this module before Qt

    def take(data: bytes) -> bool:
        while data and (written := file.write(data)) > 0:  # a nearly full disk takes only a part
            data = data[written:]
        return not data

    # With a buffer, a full disk would show only at the commit, which does not say why it failed.
    mode = QSaveFile.OpenModeFlag.WriteOnly | QSaveFile.OpenModeFlag.Unbuffered
    file = QSaveFile(str(path))
    try:
        well = file.open(mode) and all(map(take, in_chunks(content)))
        if well:
            with suppress(OSError):  # the commit would sync too, but it holds the GIL as it waits
                os.fsync(file.handle())
    except BaseException:
        file.cancelWriting()
        file.commit()  # after cancelling, this removes what was written
        raise
    if not (well and file.commit()):
        raise HeadscopeError(
            "{path} was not written: {reason}. Choose another place, or make room.",
            path=path,
            reason=file.errorString(),
        )
