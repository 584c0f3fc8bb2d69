"""The dialog in which the user says which column of a table holds what."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QWidget

from headscope.explorer.panels.words import excerpt
from headscope.explorer.tables import pairs
from headscope.explorer.tables import table as files
from headscope.explorer.tables.columns import Columns, columns_of
from headscope.explorer.tables.layouts import PARTS
from headscope.explorer.tables.sources import Source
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
SHOWN_COLUMNS = 12
ASK = Message("Choose the column of each part. Text B and the rival may be left out.")


class PairsPreview(QDialog):
    """Shows the first rows of a file, and under them the pairs that the chosen columns give."""

    def __init__(
        self,
        parent: QWidget,
        tables: Sequence[files.Table],
        columns: Columns,
        tokenizer: Tokenizer | None,
        take: Callable[[Columns], object],
    ) -> None:
        super().__init__(parent)
        self._tables = [table for table in tables if table.is_wide] or [columns.table]
        self._tokenizer = tokenizer
        self._take = take
        self._found = columns  # the reading of the table on show, before the user's changes
        self._choices: list[Source] = []
        self.why = Label(ASK)
        self.problem = Label(look="warning")
        self.rows = Table(tr("The file"), tr("Its first rows"), 4)
        self.pairs = Table(tr("The pairs"), tr("As they will be read"), 4)
        self.table = described(QComboBox(), tr("Table"), tr("The sheet or the list to read"))
        self.table.addItems([excerpt(table.name, 30) for table in self._tables])
        self.table.setCurrentIndex([x.name for x in self._tables].index(columns.table.name))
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
        self.are_ids.setEnabled(tokenizer is not None)
        self.use = button(tr("Use these pairs"), tr("Undo takes them away again"), self._use)
        self.use.setDefault(True)
        choosers = (
            column(Plain(CAPTIONS[x], "muted"), box, spacing=2) for x, box in self.boxes.items()
        )
        buttons = row(
            self.table,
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
        self.table.setVisible(len(self._tables) > 1)
        self._show_table(columns)
        self.table.activated.connect(lambda n: self._show_table(columns_of(self._tables[n])))
        self.has_header.clicked.connect(lambda: self._list_columns(self.columns))
        self.are_ids.clicked.connect(self._show_pairs)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.activated.connect(self._show_pairs)

    @property
    def columns(self) -> Columns:
        chosen = {part: box.currentIndex() for part, box in self.boxes.items()}
        return Columns(
            table=self._found.table,
            header=(self._found.header or 0) if self.has_header.isChecked() else None,
            sources={part: self._choices[n - 1] for part, n in chosen.items() if n > 0},
            are_ids=self.are_ids.isChecked(),
            is_given=True,
            is_one_of_several=len(self._tables) > 1,
        )

    def _show_table(self, found: Columns) -> None:
        self._found = found
        self.has_header.setChecked(found.header is not None)
        self.has_header.setEnabled(not found.table.has_names)
        self.are_ids.setChecked(found.are_ids and self._tokenizer is not None)
        self._list_columns(found)

    def _list_columns(self, columns: Columns) -> None:
        names = [excerpt(translated(name), 40) for name in columns.names]
        self._choices = [x for x in columns.choices() if max(x.columns) < len(names)]
        for part, box in self.boxes.items():
            box.clear()
            box.addItems([tr("(none)"), *(_caption(source, names) for source in self._choices)])
            if (source := columns.sources.get(part)) in self._choices:
                box.setCurrentIndex(self._choices.index(source) + 1)
        rows = [each.texts for each in columns.rows[:SHOWN]]
        self.rows.show_columns(_columns(names[:SHOWN_COLUMNS], rows))
        self._show_pairs()

    def _show_pairs(self) -> None:
        found = pairs.PairSet((), [])
        problem = ""
        columns = self.columns
        first_rows = columns.table.records[: (columns.header or 0) + 1 + SHOWN]
        try:
            if columns.is_enough:
                start = replace(columns, table=columns.table._replace(records=first_rows))
                found = pairs.pairs_of(start, self._tokenizer)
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


def _caption(source: Source, names: Sequence[str]) -> str:
    name = names[source.column]
    if source.member is not None:
        return tr("{name}, member {number}", name=name, number=source.member + 1)
    if source.subject is not None:
        return tr("{name}, filled with {subject}", name=name, subject=names[source.subject])
    return source.written(names) if any(source.around) else name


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
