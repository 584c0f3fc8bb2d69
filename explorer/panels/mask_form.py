"""The form that makes or changes any mask: on heads or MLPs, at some tokens, or on links."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QSpinBox, QWidget

from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.masks import ALL, CUT, MLP, MUTE, MaskEntry, Part
from headscope.explorer.panels.mask_words import describe_mask
from headscope.explorer.panels.words import as_words
from headscope.explorer.session.store import Store
from headscope.explorer.tables.typed_numbers import read_number
from headscope.language import Message, capitalised, tr
from headscope.models.errors import HeadscopeError
from headscope.models.masks import MaskValue, Mode
from headscope.widgets.base.layout import column, row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import Segments, button, restyle, with_help
from headscope.widgets.controls.labels import Label, PlainLabel
from headscope.widgets.controls.token_picker import TokenPicker

ONE_HEAD = "one"
TYPED_NUMBER = "number"
PART_OPTIONS = (
    (ONE_HEAD, Message("One head"), Message("The head with this number")),
    (ALL, Message("Every head"), Message("All the heads of these layers")),
    (MLP, Message("The MLP"), Message("The part of a layer that works on each token alone")),
)
SITE_OPTIONS = (
    (False, Message("Its output"), Message("Change what it adds to the tokens")),
    (
        True,
        Message("Its links"),
        Message("Change which tokens may see which"),
    ),
)
OUTPUT_OPTIONS = (
    (Mode.ZERO, Message("Off"), Message("It adds nothing")),
    (
        Mode.MEAN,
        Message("Muted"),
        Message("It adds its mean over many sentences, whatever the text"),
    ),
    (
        Mode.RULE,
        Message("Rule"),
        Message("A head takes its weights from its rule, and keeps its values"),
    ),
    (TYPED_NUMBER, Message("Strength"), Message("What it adds is multiplied by this number")),
)
HOLD_TIP = Message("The link gets this weight, from 0 to 1, and the other keys share the rest")
LINK_OPTIONS = (
    (CUT, Message("No weight"), Message("The link gets no weight, and the other keys share it")),
    (
        MUTE,
        Message("Mute"),
        Message("The link keeps its weight, but passes on only the head's mean value"),
    ),
    (TYPED_NUMBER, Message("Hold at"), HOLD_TIP),
)


def edit_mask(
    store: Store, parent: QWidget, entry: MaskEntry | None = None, *, is_listed: bool = False
) -> None:
    """Opens the form on an entry, by default one for the chosen head.

    If the entry is already in the list of masks, the form's result replaces it.
    """
    if frame := store.latest:
        entry = entry or MaskEntry.of_head(store.shown.head)
        MaskForm(store, frame, entry, entry if is_listed else None, parent).open()


def new_knockout(store: Store, parent: QWidget) -> None:
    """Opens the form on the links from the chosen token, in every head of the chosen layer."""
    frame = store.latest
    position = store.selection.chosen
    if frame and position is not None:
        layer, _ = store.shown.head
        form = MaskForm(store, frame, MaskEntry((layer, layer), ALL), None, parent)
        form.tokens.show_tokens(as_words(frame.a), [] if frame.state.shows_b else [position])
        form.sites.buttons[True].click()  # “Its links”
        form.open()


class MaskForm(QDialog):
    """Asks for a mask's part, layers, value and tokens, and describes the mask that they make."""

    def __init__(
        self,
        store: Store,
        frame: Frame,
        entry: MaskEntry,
        replaced_entry: MaskEntry | None,
        parent: QWidget,
    ) -> None:
        """Builds the form, filled in from `entry`. Its result replaces `replaced_entry`."""
        super().__init__(parent)
        self._mask_editor = store.masks
        self._frame = frame
        self._entry = entry
        self._replaced_entry = replaced_entry
        self.setWindowTitle(tr("Change the mask") if replaced_entry else tr("A new mask"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        config = frame.model_info.config
        self.parts = Segments(PART_OPTIONS)
        self.sites = Segments(SITE_OPTIONS)
        self.head = _spin_box(tr("Head"), config.n_heads)
        self.first = _spin_box(tr("First layer"), config.n_layers)
        self.last = _spin_box(tr("Last layer"), config.n_layers)
        self.outputs = Segments(OUTPUT_OPTIONS)
        self.links = Segments(LINK_OPTIONS)
        self.number = with_help(QLineEdit("0.5"), tr("Number"), tr("The strength, or the weight"))
        apply_scaled(self.number.setFixedWidth, 70)
        self.tokens = TokenPicker(tr("Tokens"), 3)
        self.keys = TokenPicker(tr("Keys"), 3)
        self._tokens_caption = Label()
        self._keys_caption = Label()
        self.words = Label(lines=2)
        self.keep = button(
            tr("Change it") if replaced_entry else tr("Add"),
            tr("Put this in the list of masks"),
            self._submit,
        )
        self.keep.setDefault(True)
        self._head_field = widget_with(row(PlainLabel(tr("Head")), self.head))
        settings = column(
            row(self.parts, None),
            row(
                self._head_field,
                PlainLabel(tr("In layers")),
                self.first,
                PlainLabel(tr("to")),
                self.last,
                None,
            ),
            row(self.sites, None),
            row(self.outputs, self.links, self.number, None),
        )
        self._settings = widget_with(settings)
        cancel = button(tr("Cancel"), tr("Change nothing"), self.reject)
        pickers = self._tokens_caption, self.tokens, self._keys_caption, self.keys
        layout = column(self._settings, *pickers, self.words, None, row(None, cancel, self.keep))
        apply_scaled(layout.setContentsMargins, 14, 14, 14, 14)
        apply_scaled(self.setMinimumWidth, 520)
        self.setLayout(layout)
        (drawn_entry,) = store.masks.as_drawn((entry,))
        self._fill_in(drawn_entry)
        for segments in (self.parts, self.sites, self.outputs, self.links):
            segments.chosen.connect(segments.show_value)
            segments.chosen.connect(self._refresh)
        self.first.valueChanged.connect(
            lambda layer: self.last.setValue(max(layer, self.last.value()))
        )
        self.last.valueChanged.connect(
            lambda layer: self.first.setValue(min(layer, self.first.value()))
        )
        for spin_box in (self.head, self.first, self.last):
            spin_box.valueChanged.connect(self._refresh)
        self.number.textEdited.connect(self._choose_number)
        self.tokens.picked.connect(self._refresh)
        self.keys.picked.connect(self._refresh)
        self._refresh()

    def _fill_in(self, entry: MaskEntry) -> None:
        if isinstance(entry.part, int):
            self.parts.show_value(ONE_HEAD)
            self.head.setValue(entry.part)
        else:
            _, chosen_head = self._frame.state.head
            self.parts.show_value(entry.part)
            self.head.setValue(chosen_head)
        first_layer, last_layer = entry.layers
        self.first.setValue(first_layer)
        self.last.setValue(last_layer)
        self.sites.show_value(entry.is_of_links)
        self.outputs.show_value(Mode.ZERO)
        self.links.show_value(CUT)
        value_control = self.links if entry.is_of_links else self.outputs
        if entry.value in value_control.buttons:
            value_control.show_value(entry.value)
        else:
            value_control.show_value(TYPED_NUMBER)
            self.number.setText(f"{entry.value:.10g}")
        tokens = self._frame.a
        for picker, anchors in ((self.tokens, entry.tokens), (self.keys, entry.keys)):
            picker.show_tokens(as_words(tokens), [tokens.find(anchor) for anchor in anchors])
        self._settings.setVisible(not entry.table)

    @property
    def _is_link_mask(self) -> bool:
        return bool(self.sites.value) and self.parts.value != MLP

    @property
    def _value_control(self) -> Segments:
        """The buttons that choose the mask's value: those for links, or those for an output."""
        return self.links if self._is_link_mask else self.outputs

    def _read_entry(self) -> MaskEntry:
        """Returns the entry that the form describes, or raises to say what it still needs."""
        tokens = self._mask_editor.anchors(self.tokens.chosen, in_a=True)
        if self._entry.table:
            return replace(self._entry, tokens=tokens, last_seen=None)
        keys = self._mask_editor.anchors(self.keys.chosen, in_a=True) if self._is_link_mask else ()
        if self._is_link_mask and not keys:
            raise HeadscopeError("Choose at least one token in each box.")
        option = self._value_control.value
        value: MaskValue = (
            option if isinstance(option, Mode | float) else read_number(self.number.text())
        )
        layers = (self.first.value(), self.last.value())
        return MaskEntry(layers, self._read_part(), value, tokens, keys)

    def _read_part(self) -> Part:
        if self.parts.value == ONE_HEAD:
            return self.head.value()
        return MLP if self.parts.value == MLP else ALL

    def _choose_number(self) -> None:
        self._value_control.show_value(TYPED_NUMBER)
        self._refresh()

    def _refresh(self) -> None:
        is_link_mask = self._is_link_mask
        has_b = self._frame.b is not None
        self._head_field.setVisible(self.parts.value == ONE_HEAD)
        self.sites.setVisible(self.parts.value != MLP)
        self.outputs.setVisible(not is_link_mask)
        for widget in (self.links, self._keys_caption, self.keys):
            widget.setVisible(is_link_mask)
        if is_link_mask:
            caption = tr("The tokens of A that look:") if has_b else tr("The tokens that look:")
        elif has_b:
            caption = tr("Only at these tokens of A. With none chosen, it acts at every token.")
        else:
            caption = tr("Only at these tokens. With none chosen, it acts at every token.")
        self._tokens_caption.setText(caption)
        if self.links.value == CUT:
            self._keys_caption.setText(tr("The tokens that they may not see:"))
        else:
            self._keys_caption.setText(tr("The tokens that they look at:"))
        try:
            (drawn_entry,) = self._mask_editor.as_drawn((self._read_entry(),))
            description = describe_mask(drawn_entry, self._frame.a)
            self._show_message(capitalised(tr("{sentence}.", sentence=description)), "action")
        except HeadscopeError as error:
            self._show_message(str(error), "muted")

    def _submit(self) -> None:
        try:
            self._mask_editor.add(self._read_entry(), replacing=self._replaced_entry)
        except HeadscopeError as error:
            self._show_message(str(error), "warning")
        else:
            self.accept()

    def _show_message(self, text: str, look: str) -> None:
        self.words.setText(text)
        restyle(self.words, "look", look)


def _spin_box(name: str, count: int) -> QSpinBox:
    return with_help(QSpinBox(maximum=count - 1), name, tr("From 0 to {last}", last=count - 1))
