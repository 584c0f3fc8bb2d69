"""The navigation rail at the window's left, which switches between rooms (groups of views)."""

from headscope.explorer.registry import Room
from headscope.explorer.session.store import Store
from headscope.language.message import translated
from headscope.widgets.controls.buttons import Segments


class Rail(Segments):
    """The column of buttons that switch rooms. Each room reopens at its last view."""

    def __init__(self, store: Store) -> None:
        rooms = [(room, translated(room.caption).replace(" ", "\n", 1), room.tip) for room in Room]
        super().__init__(rooms, tight=False, upright=True)
        self._store = store
        self._last_views = {room: room.views[0] for room in Room}
        self.chosen.connect(lambda room: store.update(view=self._last_views[room]))
        store.changed.connect(self._refresh)

    def _refresh(self) -> None:
        view = self._store.state.view
        self._last_views[view.room] = view
        self.show_value(view.room)
