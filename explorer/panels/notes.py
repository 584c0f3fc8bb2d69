"""The user's notes, which are saved with the work."""

from dataclasses import replace

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import State
from headscope.explorer.panels.base import Panel
from headscope.explorer.panels.checked_editor import checked_editor
from headscope.explorer.session.store import Store
from headscope.language import tr
from headscope.widgets.base.layout import row
from headscope.widgets.controls.buttons import button, with_help
from headscope.widgets.controls.labels import PlainLabel


class NotesPanel(Panel):
    """The panel in which the user writes notes. It is hidden while there are none."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.editor = checked_editor(
            tr("Notes"), store, lambda: store.state.notes, lambda text, _: store.update(notes=text)
        )
        with_help(self.editor, tr("Notes"), tr("They are saved in the file"))
        self.editor.setPlaceholderText(tr("What should a reader look for?"))
        tip = tr("Take the notes away. Undo brings them back.")
        self.remove = button(tr("Remove"), tip, self._remove, tr("Remove the notes"))
        self.fill(row(PlainLabel(tr("Notes"), "title"), self.editor, self.remove))
        self.hide()

    def write(self) -> None:
        """Shows the panel and puts the cursor in it."""
        self.store.document.take_back()  # notes belong in the user's State, and not in the tour's
        self.store.update(notes=self.store.state.notes or "")
        self.editor.setFocus()

    def _remove(self) -> None:
        self.store.set(replace(self.store.state, notes=None), UndoLabel.NOTES)

    def show_state(self, state: State) -> None:
        self.setVisible(state.notes is not None)
        self.editor.show_text(state.notes or "")
