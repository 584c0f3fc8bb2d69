"""The user's notes, which are saved with the work."""

from headscope.explorer.document.state import State
from headscope.explorer.panels.base import Panel
from headscope.explorer.session.store import Store
from headscope.models.errors import HeadscopeError
from headscope.models.limits import MAX_BYTES, check_text, too_long
from headscope.widgets.controls import button, described
from headscope.widgets.editor import Editor
from headscope.widgets.labels import Plain
from headscope.widgets.layout import row


class NotesPanel(Panel):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.editor = described(Editor("Notes", MAX_BYTES), "Notes", "They are saved in the file")
        self.editor.setPlaceholderText("What should a reader look for?")
        tip = "Take the notes away. Undo brings them back."
        self.remove = button("Remove", tip, lambda: store.update(notes=None), "Remove the notes")
        self.fill(row(Plain("Notes", "title"), self.editor, self.remove))
        self.editor.edited.connect(self._edited)
        self.editor.refused.connect(lambda size: store.complained.emit(str(too_long(size))))
        self.hide()

    def write(self) -> None:
        self.store.document.take_back()  # notes are the user's own, and the tour's State is not
        self.store.update(notes=self.store.state.notes or "")
        self.editor.setFocus()

    def show_state(self, state: State) -> None:
        self.setVisible(state.notes is not None)
        self.editor.show_text(state.notes or "")

    def _edited(self, text: str, cursor: int) -> None:
        try:
            check_text(text)
        except HeadscopeError as error:
            self.editor.show_text(self.store.state.notes or "", cursor - 1)
            self.store.complained.emit(str(error))
        else:
            self.store.update(notes=text)
