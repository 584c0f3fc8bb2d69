"""An editor for one of the State's texts, which turns back an edit that the State cannot take."""

from collections.abc import Callable

from headscope.explorer.session.store import Store
from headscope.models.errors import HeadscopeError
from headscope.models.limits import MAX_BYTES, check_text, too_long
from headscope.widgets.controls.editor import Editor


def checked_editor(
    name: str, store: Store, held: Callable[[], str | None], take: Callable[[str, int], None]
) -> Editor:
    """Returns an editor that refuses a text which the State cannot take, and says why.

    `held` gives the State's text, and `take` gets a new one with the cursor's place in it.
    """

    def edited(text: str, cursor: int) -> None:
        try:
            check_text(text)
        except HeadscopeError as error:
            editor.show_text(held() or "", cursor - 1)
            store.complained.emit(str(error))
        else:
            take(text, cursor)

    editor = Editor(name, MAX_BYTES)
    editor.edited.connect(edited)
    editor.refused.connect(lambda size: store.complained.emit(str(too_long(size))))
    return editor
