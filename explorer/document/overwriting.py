"""Guards a save over an existing file where nobody can be asked, as with `--save`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from headscope.explorer.document import saved
from headscope.explorer.document.state import WORK, State
from headscope.explorer.document.work import changed_parts, lacks_any_mask, work_parts
from headscope.language import Message, join_with_and
from headscope.models.errors import HeadscopeError

if TYPE_CHECKING:  # it needs Qt, and the flags are checked before that is imported
    from headscope.explorer.document.autosave import Autosave


def check_replaceable(path: Path) -> None:
    """Raises if `path` is a file that is neither empty nor a headscope file."""
    if _is_nonempty_file(path) and not saved.is_saved_file(path):
        raise HeadscopeError(
            "{path} is not a headscope file, and is left as it is. Save under another name.",
            path=path,
        )


def check_nothing_is_lost(path: Path, new: State) -> None:
    """Raises if the file holds work that the new State lacks, other than texts and answers."""
    old = _state_in(path)
    if old is None:
        return
    changed = changed_parts(work_parts(old), work_parts(new))
    replaced = {name for name, value in changed.items() if value}
    is_lost = {
        Message("its masks"): lacks_any_mask(new.masks, old.masks),
        Message("its notes"): "notes" in replaced,
        Message("its pairs"): "pairs" in replaced and not new.pairs,
        Message("its hand-made head"): "design" in replaced,
        Message("what was typed into its views"): bool(replaced - set(WORK)),
    }
    if any(is_lost.values()):
        raise HeadscopeError(
            "{path} is left as it is, since it would lose {names}. Save under another name, or "
            "delete it first.",
            path=path,
            names=join_with_and(name for name in is_lost if is_lost[name]),
        )


def back_up_replaced_work(path: Path, new: State, autosave: "Autosave") -> str:
    """Keeps the file's State if saving replaces a part of it, and returns a sentence on that."""
    old = _state_in(path)
    if old is None:
        return ""
    if old.model == new.model and not any(changed_parts(work_parts(old), work_parts(new)).values()):
        return ""
    autosave.save_earlier_version(old)
    autosave.flush()
    return Message("What {name} held before is kept under File → Open recent.", name=path.name)


def _is_nonempty_file(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size > 0  # noqa: PTH113 (pathlib's can raise)


def _state_in(path: Path) -> State | None:
    """Returns the State in a file, if there is one. A damaged or newer file raises."""
    return saved.state_of(saved.read_file(path), State()) if _is_nonempty_file(path) else None
