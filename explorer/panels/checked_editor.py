"""An editor for one of the State's texts, which reverts an edit that the State cannot take."""

from collections.abc import Callable

from headscope.explorer.session.store import Store
from headscope.models.errors import HeadscopeError
from headscope.models.limits import MAX_BYTES, check_text, too_long
from headscope.widgets.controls.editor import Editor


def checked_editor(
    name: str,
    store: Store,
    get_text: Callable[[], str | None],
    set_text: Callable[[str, int], None],
) -> Editor:
    """Returns an editor that refuses a text which the State cannot take, and says why.

    `get_text` returns the State's text. `set_text` is given a new one and the cursor's position.
    """

    def on_edited(text: str, cursor: int) -> None:
        try:
            check_text(text)
        except HeadscopeError as error:
            editor.show_text(get_text() or "", cursor - 1)
            store.complained.emit(str(error))
        else:
            set_text(text, cursor)

    editor = Editor(name, MAX_BYTES)
    editor.edited.connect(on_edited)
    editor.refused.connect(lambda size: store.complained.emit(str(too_long(size))))
    return editor
