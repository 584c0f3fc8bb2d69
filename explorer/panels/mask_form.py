"""The form that makes or changes any mask: on heads or MLPs, at some tokens, or on links."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QSpinBox, QWidget

from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.masks import ALL, CUT, MLP, MUTE, MaskEntry, Part
from headscope.explorer.panels.mask_words import entry_words
from headscope.explorer.panels.words import as_words
from headscope.explorer.session.store import Store
from headscope.explorer.tables.typed_numbers import read_number
from headscope.language import Message, capitalised, tr
from headscope.models.errors import HeadscopeError
from headscope.models.masks import MaskValue, Mode
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import Segments, button, described, restyle
from headscope.widgets.controls.labels import Label, Plain
from headscope.widgets.controls.token_picker import TokenPicker

ONE = "one"
NUMBER = "number"
PARTS = (
    (ONE, Message("One head"), Message("The head with this number")),
    (ALL, Message("Every head"), Message("All the heads of these layers")),
    (MLP, Message("The MLP"), Message("The part of a layer that works on each token alone")),
)
SITES = (
    (False, Message("Its output"), Message("Change what it adds to the tokens")),
    (
        True,
        Message("Its links"),
        Message("Change which tokens may see which. Cutting many is called a knockout."),
    ),
)
OUTPUTS = (
    (Mode.ZERO, Message("Off"), Message("It adds nothing")),
    (
        Mode.MEAN,
        Message("Mean"),
        Message("It adds its mean over many sentences, whatever the text"),
    ),
    (
        Mode.RULE,
        Message("Rule"),
        Message("A head takes its weights from its rule, and keeps its values"),
    ),
    (NUMBER, Message("Strength"), Message("What it adds is multiplied by this number")),
)
LINKS = (
    (CUT, Message("Cut"), Message("The link gets no weight, and the other keys share it")),
    (
        MUTE,
        Message("Mute"),
        Message("The link keeps its weight, but passes on only the head's mean value"),
    ),
    (
        NUMBER,
        Message("Hold at"),
        Message("The link gets this weight, from 0 to 1, and the other keys share the rest"),
    ),
)


def edit_mask(
    store: Store, parent: QWidget, entry: MaskEntry | None = None, *, is_listed: bool = False
) -> None:
    """Opens the form on an entry, by default one for the chosen head."""
    if frame := store.latest:
        entry = entry or MaskEntry.of_head(store.shown.head)
        MaskForm(store, frame, entry, entry if is_listed else None, parent).open()


def new_knockout(store: Store, parent: QWidget) -> None:
    """Opens the form on the links from the chosen token, in every head of the chosen layer."""
    if (frame := store.latest) and (chosen := store.selection.chosen) is not None:
        layer = store.shown.head[0]
        form = MaskForm(store, frame, MaskEntry((layer, layer), ALL), None, parent)
        form.tokens.show_tokens(as_words(frame.a), [] if frame.state.shows_b else [chosen])
        form.sites.buttons[True].click()
        form.open()


class MaskForm(QDialog):
    """Asks for a mask's part, layers, value and tokens, and says it back in words."""

    def __init__(
        self, store: Store, frame: Frame, entry: MaskEntry, old: MaskEntry | None, parent: QWidget
    ) -> None:
        """Builds the form, filled in from `entry`. What it makes replaces `old` in the list."""
        super().__init__(parent)
        self._editor = store.masks
        self._frame = frame
        self._entry = entry
        self._old = old
        self.setWindowTitle(tr("Change the mask") if old else tr("A new mask"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        config = frame.opened.config
        self.parts = Segments(PARTS)
        self.sites = Segments(SITES)
        self.head = _spinner(tr("Head"), config.n_heads)
        self.first, self.last = (
            _spinner(x, config.n_layers) for x in (tr("First layer"), tr("Last layer"))
        )
        self.outputs = Segments(OUTPUTS)
        self.links = Segments(LINKS)
        self.number = described(QLineEdit("0.5"), tr("Number"), tr("The strength, or the weight"))
        sized(self.number.setFixedWidth, 70)
        self.tokens = TokenPicker(tr("Tokens"), 3)
        self.keys = TokenPicker(tr("Keys"), 3)
        self._over_tokens = Label()
        self._over_keys = Label()
        self.words = Label(lines=2)
        self.keep = button(
            tr("Change it") if old else tr("Add"), tr("Put this in the list of masks"), self._keep
        )
        self.keep.setDefault(True)
        self._which = boxed(row(Plain(tr("Head")), self.head))
        what = column(
            row(self.parts, None),
            row(self._which, Plain(tr("In layers")), self.first, Plain(tr("to")), self.last, None),
            row(self.sites, None),
            row(self.outputs, self.links, self.number, None),
        )
        self._what = boxed(what)
        cancel = button(tr("Cancel"), tr("Change nothing"), self.reject)
        pickers = self._over_tokens, self.tokens, self._over_keys, self.keys
        layout = column(self._what, *pickers, self.words, None, row(None, cancel, self.keep))
        sized(layout.setContentsMargins, 14, 14, 14, 14)
        sized(self.setMinimumWidth, 520)
        self.setLayout(layout)
        self._fill_in(store.masks.as_drawn((entry,))[0])
        for segments in (self.parts, self.sites, self.outputs, self.links):
            segments.chosen.connect(segments.show_value)
            segments.chosen.connect(self._refresh)
        self.first.valueChanged.connect(lambda n: self.last.setValue(max(n, self.last.value())))
        self.last.valueChanged.connect(lambda n: self.first.setValue(min(n, self.first.value())))
        for spinner in (self.head, self.first, self.last):
            spinner.valueChanged.connect(self._refresh)
        self.number.textEdited.connect(self._choose_number)
        self.tokens.picked.connect(self._refresh)
        self.keys.picked.connect(self._refresh)
        self._refresh()

    def _fill_in(self, entry: MaskEntry) -> None:
        self.parts.show_value(ONE if isinstance(entry.part, int) else entry.part)
        self.head.setValue(entry.part if isinstance(entry.part, int) else self._frame.state.head[1])
        self.first.setValue(entry.layers[0])
        self.last.setValue(entry.layers[1])
        self.sites.show_value(entry.is_of_links)
        self.outputs.show_value(Mode.ZERO)
        self.links.show_value(CUT)
        values = self.links if entry.is_of_links else self.outputs
        values.show_value(entry.value if entry.value in values.buttons else NUMBER)
        if entry.value not in values.buttons:
            self.number.setText(f"{entry.value:.10g}")
        tokens = self._frame.a
        for picker, anchors in ((self.tokens, entry.tokens), (self.keys, entry.keys)):
            picker.show_tokens(as_words(tokens), [*map(tokens.find, anchors)])
        self._what.setVisible(not entry.table)

    @property
    def _is_of_links(self) -> bool:
        return bool(self.sites.value) and self.parts.value != MLP

    def _read(self) -> MaskEntry:
        """Returns the entry that the form describes, or raises to say what it still needs."""
        tokens = self._editor.anchors(self.tokens.chosen, in_a=True)
        if self._entry.table:
            return replace(self._entry, tokens=tokens, last_seen=None)
        keys = self._editor.anchors(self.keys.chosen, in_a=True) if self._is_of_links else ()
        if self._is_of_links and not keys:
            raise HeadscopeError("Choose at least one token in each box.")
        chosen = (self.links if keys else self.outputs).value
        value: MaskValue = (
            chosen if isinstance(chosen, Mode | float) else read_number(self.number.text())
        )
        part: Part = (
            self.head.value()
            if self.parts.value == ONE
            else MLP
            if self.parts.value == MLP
            else ALL
        )
        return MaskEntry((self.first.value(), self.last.value()), part, value, tokens, keys)

    def _choose_number(self) -> None:
        (self.links if self._is_of_links else self.outputs).show_value(NUMBER)
        self._refresh()

    def _refresh(self) -> None:
        is_of_links = self._is_of_links
        has_b = self._frame.b is not None
        self._which.setVisible(self.parts.value == ONE)
        self.sites.setVisible(self.parts.value != MLP)
        self.outputs.setVisible(not is_of_links)
        for widget in (self.links, self._over_keys, self.keys):
            widget.setVisible(is_of_links)
        if is_of_links:
            over = tr("The tokens of A that look:") if has_b else tr("The tokens that look:")
        elif has_b:
            over = tr("Only at these tokens of A. With none chosen, it acts at every token.")
        else:
            over = tr("Only at these tokens. With none chosen, it acts at every token.")
        self._over_tokens.setText(over)
        is_cut = self.links.value == CUT
        self._over_keys.setText(
            tr("The tokens that they may not see:")
            if is_cut
            else tr("The tokens that they look at:")
        )
        try:
            words = entry_words(self._editor.as_drawn((self._read(),))[0], self._frame.a)
            self._say(capitalised(tr("{sentence}.", sentence=words)), "action")
        except HeadscopeError as error:
            self._say(str(error), "muted")

    def _keep(self) -> None:
        try:
            self._editor.add(self._read(), replacing=self._old)
        except HeadscopeError as error:
            self._say(str(error), "warning")
        else:
            self.accept()

    def _say(self, text: str, look: str) -> None:
        self.words.setText(text)
        restyle(self.words, "look", look)


def _spinner(name: str, count: int) -> QSpinBox:
    return described(QSpinBox(maximum=count - 1), name, tr("From 0 to {last}", last=count - 1))
