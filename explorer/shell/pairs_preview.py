"""The dialog in which the user says which column of a table holds what."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QWidget

from headscope.explorer.panels.words import excerpt
from headscope.explorer.tables import pairs
from headscope.explorer.tables.columns import Columns, columns_of
from headscope.explorer.tables.layouts import PARTS
from headscope.explorer.tables.sources import Source
from headscope.explorer.tables.table import Table as FileTable
from headscope.language import Message, join_sentences, labelled, tr, translated
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.answer_syntax import spellings
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import apply_scaled, px
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button, with_help
from headscope.widgets.controls.labels import Label, PlainLabel

PART_CAPTIONS = dict(
    zip(
        PARTS,
        (Message("Text A"), Message("Text B"), Message("Answer"), Message("Rival")),
        strict=True,
    )
)
PREVIEW_ROWS = 8
PREVIEW_COLUMNS = 12
INSTRUCTIONS = Message("Choose the column of each part. Text B and the rival may be left out.")


class PairsPreview(QDialog):
    """Shows the first rows of a file, and under them the pairs that the chosen columns give."""

    def __init__(
        self,
        parent: QWidget,
        tables: Sequence[FileTable],
        columns: Columns,
        tokenizer: Tokenizer | None,
        on_accept: Callable[[Columns], object],
    ) -> None:
        super().__init__(parent)
        self._tables = [table for table in tables if table.is_wide] or [columns.table]
        self._tokenizer = tokenizer
        self._on_accept = on_accept
        self._inferred = columns  # the columns of the table on screen, before the user's changes
        self._sources: list[
            Source
        ] = []  # what each combo box lists, after its first item, “(none)”
        self.why = Label(INSTRUCTIONS)
        self.problem = Label(look="warning")
        self.rows = Table(tr("The file"), tr("Its first rows"), 4)
        self.pairs = Table(tr("The pairs"), tr("As they will be read"), 4)
        self.table = with_help(QComboBox(), tr("Table"), tr("The sheet or the list to read"))
        self.table.addItems([excerpt(table.name, 30) for table in self._tables])
        table_names = [table.name for table in self._tables]
        self.table.setCurrentIndex(table_names.index(columns.table.name))
        self.boxes = {
            part: with_help(QComboBox(), caption, tr("The column of {name}", name=caption))
            for part, caption in PART_CAPTIONS.items()
        }
        self.has_header = with_help(
            QCheckBox(tr("The first row names the columns")),
            tr("Header"),
            tr("If not, it is a pair"),
        )
        self.are_ids = with_help(
            QCheckBox(tr("The answers are token ids")), tr("Ids"), tr("The open model spells them")
        )
        self.are_ids.setEnabled(tokenizer is not None)
        self.use = button(
            tr("Use these pairs"), tr("Undo takes them away again"), self._accept_columns
        )
        self.use.setDefault(True)
        part_choosers = (
            column(PlainLabel(PART_CAPTIONS[part], "muted"), box, spacing=2)
            for part, box in self.boxes.items()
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
            row(*part_choosers),
            PlainLabel(tr("The pairs"), "title"),
            self.pairs,
            self.problem,
            buttons,
        )
        apply_scaled(layout.setContentsMargins, 12, 10, 12, 10)
        self.setLayout(layout)
        self.setWindowTitle(tr("Which column is which?"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(px(860), px(560))
        self.table.setVisible(len(self._tables) > 1)
        self._show_table(columns)
        self.table.activated.connect(
            lambda index: self._show_table(columns_of(self._tables[index]))
        )
        self.has_header.clicked.connect(lambda: self._show_columns(self.columns))
        self.are_ids.clicked.connect(self._show_pairs)
        for box in self.boxes.values():
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.activated.connect(self._show_pairs)

    @property
    def columns(self) -> Columns:
        """Returns the columns as the dialog's controls are now set."""
        indices = {part: box.currentIndex() for part, box in self.boxes.items()}
        return Columns(
            table=self._inferred.table,
            header=(self._inferred.header or 0) if self.has_header.isChecked() else None,
            sources={
                part: self._sources[index - 1] for part, index in indices.items() if index > 0
            },
            are_ids=self.are_ids.isChecked(),
            is_given=True,
            is_one_of_several=len(self._tables) > 1,
        )

    def _show_table(self, inferred: Columns) -> None:
        self._inferred = inferred
        self.has_header.setChecked(inferred.header is not None)
        self.has_header.setEnabled(not inferred.table.has_names)
        self.are_ids.setChecked(inferred.are_ids and self._tokenizer is not None)
        self._show_columns(inferred)

    def _show_columns(self, columns: Columns) -> None:
        names = [excerpt(translated(name), 40) for name in columns.names]
        self._sources = [source for source in columns.choices() if max(source.columns) < len(names)]
        for part, box in self.boxes.items():
            box.clear()
            box.addItems(
                [tr("(none)"), *(_source_caption(source, names) for source in self._sources)]
            )
            chosen_source = columns.sources.get(part)
            if chosen_source in self._sources:
                box.setCurrentIndex(self._sources.index(chosen_source) + 1)
        rows = [file_row.texts for file_row in columns.rows[:PREVIEW_ROWS]]
        self.rows.show_columns(_text_columns(names[:PREVIEW_COLUMNS], rows))
        self._show_pairs()

    def _show_pairs(self) -> None:
        pair_set = pairs.PairSet((), [])
        problem = ""
        columns = self.columns
        first_records = columns.table.records[: (columns.header or 0) + 1 + PREVIEW_ROWS]
        try:
            if columns.is_enough:
                preview = replace(columns, table=columns.table._replace(records=first_records))
                pair_set = pairs.pairs_of(preview, self._tokenizer)
        except HeadscopeError as error:
            problem = str(error)
        rows = [
            (pair.text, pair.other, _answer_label(pair.target), _answer_label(pair.against))
            for pair in pair_set.pairs
        ]
        self.pairs.hint = tr("Choose at least text A and the answer.")
        self.pairs.show_columns(_text_columns(list(PART_CAPTIONS.values()), rows))
        self.problem.setText(problem or join_sentences(*pair_set.skipped[:1]))
        self.use.setEnabled(self.columns.is_enough)

    def _accept_columns(self) -> None:
        self._on_accept(self.columns)
        self.accept()


def _answer_label(answer: str) -> str:
    return visible(spellings(answer)[-1])


def _source_caption(source: Source, names: Sequence[str]) -> str:
    name = names[source.column]
    if source.member is not None:
        return tr("{name}, member {number}", name=name, number=source.member + 1)
    if source.subject is not None:
        return tr("{name}, filled with {subject}", name=name, subject=names[source.subject])
    return source.written(names) if any(source.around) else name


def _text_columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Column]:
    """Turns rows of text into table columns, whose widths are in proportion to their texts."""
    if not rows:
        return []
    columns: list[Column] = []
    for index, name in enumerate(names):
        texts = [excerpt(cells[index]) if index < len(cells) else "" for cells in rows]
        max_length = max(len(text) for text in (name, *texts))
        columns.append(
            Texts(
                texts,
                tips=[labelled(name, text) for text in texts],
                title=name,
                width=12,
                share=min(max_length, 40),
                runs_on=0,
            )
        )
    return columns
