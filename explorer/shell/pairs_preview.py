"""The dialog in which the user says which column of a table holds what."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QWidget

from headscope.explorer.document import pairs, tables
from headscope.explorer.document.pair_columns import PARTS, Columns, names_in
from headscope.explorer.panels.words import excerpt
from headscope.language import Message, labelled, sentences, tr, translated
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.labels import visible
from headscope.models.tokenizers.spacing import spellings
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import px, sized
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button, described
from headscope.widgets.controls.labels import Label, Plain

CAPTIONS = dict(
    zip(
        PARTS,
        (Message("Text A"), Message("Text B"), Message("Answer"), Message("Rival")),
        strict=True,
    )
)
SHOWN = 8  # rows
ASK = Message("Choose the column of each part. Text B and the rival may be left out.")


class PairsPreview(QDialog):
    """Shows the first rows of a file, and under them the pairs that the chosen columns give."""

    def __init__(
        self,
        parent: QWidget,
        table: tables.Table,
        columns: Columns,
        tokenizer: Tokenizer | None,
        take: Callable[[Columns], object],
    ) -> None:
        super().__init__(parent)
        self._tokenizer, self._take, self._header = tokenizer, take, columns.header or 0
        self._table = table._replace(records=table.records[: self._header + 1 + SHOWN])
        self.why, self.problem = Label(ASK), Label(look="warning")
        self.rows, self.pairs = (
            Table(tr("The file"), tr("Its first rows"), 4),
            Table(tr("The pairs"), tr("As they will be read"), 4),
        )
        self.boxes = {
            x: described(QComboBox(), name, tr("The column of {name}", name=name))
            for x, name in CAPTIONS.items()
        }
        self.has_header = described(
            QCheckBox(tr("The first row names the columns")),
            tr("Header"),
            tr("If not, it is a pair"),
        )
        self.are_ids = described(
            QCheckBox(tr("The answers are token ids")), tr("Ids"), tr("The open model spells them")
        )
        self.has_header.setChecked(columns.header is not None)
        self.has_header.setEnabled(not table.is_named)
        self.are_ids.setChecked(columns.are_ids and tokenizer is not None)
        self.are_ids.setEnabled(tokenizer is not None)
        self.use = button(tr("Use these pairs"), tr("Undo takes them away again"), self._use)
        self.use.setDefault(True)
        choosers = (
            column(Plain(CAPTIONS[x], "muted"), box, spacing=2) for x, box in self.boxes.items()
        )
        buttons = row(
            self.has_header,
            self.are_ids,
            None,
            button(tr("Cancel"), tr("Change nothing"), self.reject),
            self.use,
        )
        layout = column(
            self.why,
            self.rows,
            row(*choosers),
            Plain(tr("The pairs"), "title"),
            self.pairs,
            self.problem,
            buttons,
        )
        sized(layout.setContentsMargins, 12, 10, 12, 10)
        self.setLayout(layout)
        self.setWindowTitle(tr("Which column is which?"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(px(860), px(560))
        self._list_columns(columns.places)
        self.has_header.clicked.connect(lambda: self._list_columns(self.columns.places))
        self.are_ids.clicked.connect(self._show_pairs)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.activated.connect(self._show_pairs)

    @property
    def columns(self) -> Columns:
        places = {
            x: box.currentIndex() - 1 for x, box in self.boxes.items() if box.currentIndex() > 0
        }
        header = self._header if self.has_header.isChecked() else None
        return Columns(header, places, self.are_ids.isChecked(), is_given=True)

    def _list_columns(self, places: Mapping[str, int]) -> None:
        header = self.columns.header
        names = [excerpt(translated(name), 30) for name in names_in(self._table, header)]
        for part, box in self.boxes.items():
            box.clear()
            box.addItems([tr("(none)"), *names])
            box.setCurrentIndex(
                places[part] + 1 if places.get(part, len(names)) < len(names) else 0
            )
        rows = [each.texts for each in self._table.records[0 if header is None else header + 1 :]]
        self.rows.show_columns(_columns(names, rows))
        self._show_pairs()

    def _show_pairs(self) -> None:
        found, problem = pairs.PairSet((), []), ""
        try:
            if self.columns.is_enough:
                found = pairs.pairs_of(self._table, self.columns, self._tokenizer)
        except HeadscopeError as error:
            problem = str(error)
        rows = [
            (x.text, x.other, *(visible(spellings(y)[-1]) for y in (x.target, x.against)))
            for x in found.pairs
        ]
        self.pairs.hint = tr("Choose at least text A and the answer.")
        self.pairs.show_columns(_columns([*CAPTIONS.values()], rows))
        self.problem.setText(problem or sentences(*found.skipped[:1]))
        self.use.setEnabled(self.columns.is_enough)

    def _use(self) -> None:
        self._take(self.columns)
        self.accept()


def _columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Column]:
    """Returns some rows as table columns, each as wide as its share of the text."""
    made: list[Column] = []
    for n, name in enumerate(names if rows else ()):
        texts = [excerpt(row[n]) if n < len(row) else "" for row in rows]
        share = min(max(map(len, [name, *texts])), 40)
        made.append(
            Texts(
                texts,
                tips=[labelled(name, x) for x in texts],
                title=name,
                width=12,
                share=share,
                runs_on=0,
            )
        )
    return made
