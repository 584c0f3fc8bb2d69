"""Writes a model's path for a file or a script so that it also works on another machine."""

import os
from pathlib import Path, PurePath, PureWindowsPath

from headscope.models.loading.scripts import Script

# How many folders a relative path may climb. Further apart, a file and its model would not be moved
# together.
MAX_LEVELS_UP = 2


def portable(source: str, folder: Path | None = None) -> str:
    """Returns a path relative to `folder` if the two are near, or else to the home folder.

    A source that is near neither, or is no absolute path, is returned unchanged.
    """
    path = PurePath(source)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (pathlib's raises)
    if not path.is_absolute():
        return source
    real = PurePath(os.path.realpath(path.parent), path.name)  # the model itself may be a link
    if folder:
        real_folder = Path(os.path.realpath(folder))
        ancestors = [real_folder, *real_folder.parents[:MAX_LEVELS_UP]]
        for levels_up, ancestor in enumerate(ancestors):
            climbs_to_home = levels_up > 0 and home.is_relative_to(ancestor)
            if real.is_relative_to(ancestor) and not climbs_to_home:
                prefix = "../" * levels_up if levels_up else "./"
                return prefix + real.relative_to(ancestor).as_posix()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else source


def absolute(source: str, folder: Path) -> str:
    """Turns a path that `portable` wrote back into an absolute one."""
    if source.startswith(("./", "../", "~/")):
        expanded = os.path.expanduser(source)  # noqa: PTH111 (pathlib's can raise)
        return os.path.normpath(Path(os.path.realpath(folder), expanded))
    return source


def find_moved_model(source: str, folder: Path) -> str:
    """Returns where a model is, looking in the saved file's `folder` if its path is gone.

    It may have moved with the file, even to another system.
    """
    if Script.named(source):
        file, colon, name = source.rpartition(":")
        return find_moved_model(file, folder) + colon + name
    path = PureWindowsPath(source)  # this class reads both kinds of slash
    if not path.root or os.path.exists(source):  # noqa: PTH110 (pathlib's can raise)
        return source
    parts = path.parts[1:][-32:]  # without the root, and not too many to try
    candidates = (str(folder.joinpath(*parts[n:])) for n in range(len(parts)))
    return next(filter(os.path.exists, candidates), source)
