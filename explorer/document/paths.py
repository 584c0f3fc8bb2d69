"""Writes a model's path for a file or a script so that it also works on another machine."""

import os
from pathlib import Path, PurePath, PureWindowsPath

MOST_UP = 2  # folders that a relative path climbs; further off, the two would not move together


def portable(source: str, folder: Path | None = None) -> str:
    """Returns a path relative to `folder` if the two are near, or else to the home folder.

    A source that is near neither, or is no absolute path, is returned unchanged.
    """
    path = PurePath(source)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (pathlib's raises)
    if not path.is_absolute():
        return source
    real = PurePath(os.path.realpath(path.parent), path.name)  # the model itself may be a link
    own = Path(os.path.realpath(folder)) if folder else None
    for ups, shared in enumerate([own, *own.parents][: MOST_UP + 1] if own else ()):
        if real.is_relative_to(shared) and not (ups and home.is_relative_to(shared)):
            return ("../" * ups or "./") + real.relative_to(shared).as_posix()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else source


def absolute(source: str, folder: Path) -> str:
    """Turns a path that `portable` wrote back into an absolute one."""
    if source.startswith(("./", "../", "~/")):
        own = os.path.expanduser(source)  # noqa: PTH111 (pathlib's can raise)
        return os.path.normpath(Path(os.path.realpath(folder), own))
    return source


def found_beside(source: str, folder: Path) -> str:
    """Returns where a model is, looking in the saved file's `folder` if its path is gone.

    It may have moved with the file, even to another system.
    """
    path = PureWindowsPath(source)  # this class reads both kinds of slash
    if not path.root or os.path.exists(source):  # noqa: PTH110 (pathlib's can raise)
        return source
    parts = path.parts[1:][-32:]
    places = (str(folder.joinpath(*parts[n:])) for n in range(len(parts)))
    return next(filter(os.path.exists, places), source)
