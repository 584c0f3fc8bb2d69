"""The banner that says what was not used as the user gave it."""

from headscope.explorer.compute.remarks import remarks_on, start_token_remark
from headscope.explorer.registry import View
from headscope.explorer.session.store import Store
from headscope.language import join_sentences
from headscope.widgets.controls.banner import Banner


class RemarksBanner(Banner):
    """Follows the Frame on screen. Once dismissed, it comes back only with other words."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self.set_offers([self.dismissal])
        for signal in (store.changed, store.framed):
            signal.connect(self._show_remarks)

    def _show_remarks(self) -> None:
        frame = self._store.frame
        if frame and not self._store.current_frame:
            return  # the remarks stay as they are until the State's own Frame comes
        remarks = []
        if frame:
            remarks += [*remarks_on(frame), start_token_remark(frame)]
            if frame.timeline and frame.state.view is View.TRAINING:
                remarks += frame.timeline.remarks
        before = self.label.text()
        self.label.setText(join_sentences(*remarks))
        if self.label.text() != before:
            self.setAccessibleName(self.label.text())
            self.setVisible(bool(self.label.text()))
