"""Turns the rows of a table into a set of pairs. The sets under sets/ are model-written."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document import pair_columns, tables
from headscope.explorer.document.pair_columns import (
    PARTS,
    Columns,
    UnclearError,
    find_columns,
    is_header,
    names_in,
    plain,
)
from headscope.explorer.document.saved import is_saved_file
from headscope.explorer.document.state import Pair
from headscope.explorer.document.tables import Cell, Record, Table
from headscope.language import Message, sentences
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_BYTES, MAX_PAIRS
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.spacing import as_list, as_typed, spellings

TEXTS, ANSWERS = PARTS[:2], PARTS[2:]
ID = re.compile(r"\s*(\d{1,3}([,.\s]\d{3})+|\d{1,9})([.,]00?)?\s*")  # a spreadsheet may format it
GPT2_SIZE = 50257  # the ids in public sets are nearly always GPT-2's
CHOICES = 100  # an "index" that is always lower is a choice or a year, and no token
PART_NAMES = {
    "text": Message("text"),
    "other": Message("other"),
    "target": Message("target"),
    "against": Message("against"),
}


class PairSet(NamedTuple):
    """The pairs that were read, with sentences on what was skipped or changed."""

    pairs: tuple[Pair, ...]
    skipped: list[str]  # a sentence for each bad row
    remarks: tuple[str, ...] = ()  # on what else was not taken as it stands

    @property
    def warning(self) -> str:
        more = len(self.skipped) - 3
        rest = (
            [Message("{more:,} more rows were skipped.", more=more)]
            if more > 1
            else self.skipped[3:]
        )
        return sentences(*self.remarks, *self.skipped[:3], *rest)


def bundled(name: str) -> tuple[Pair, ...]:
    """Returns a built-in set of pairs. An answer that is a word gets a space."""
    read = read_pairs(files(__package__).joinpath(f"sets/{name}.csv").read_text("utf-8"))
    return tuple(
        replace(x, target=f" {x.target}", against=f" {x.against}") if x.target.isalpha() else x
        for x in read.pairs
    )


def read_pairs(text: str) -> PairSet:
    table = tables.table_in(text, is_header)
    return pairs_of(table, find_columns(table))


def read_file(path: Path) -> Table:
    return tables.read_table_file(path, is_header)


def dropped_table(path: Path) -> Table | None:
    """Returns the table in a dropped file, or None if it is rather a text or a saved file."""
    if path.suffix.lower() in (*tables.WORKBOOKS, *tables.UNREADABLE):
        return read_file(path)
    if path.suffix.lower() not in tables.SUFFIXES or is_saved_file(path):
        return None
    table = read_file(path)
    return table if len(names_in(table, find_columns(table).header)) > 1 else None


def pairs_of(table: Table, columns: Columns, tokenizer: Tokenizer | None = None) -> PairSet:
    """Returns a table's pairs. Answers that are ids are spelled by the tokenizer."""
    if not columns.is_enough:
        raise pair_columns.unclear(table, columns)
    reader = _Reader(table, columns, tokenizer)
    pairs, remarks = list(reader.pairs()), [table.remark]
    if not pairs:
        raise HeadscopeError(sentences(Message("There are no pairs in that."), *reader.skipped[:1]))
    if columns.are_ids:
        reader.check_ids(len(pairs))
        remarks.append(reader.on_ids(pairs[0]))
    elif all(x.target.strip().isdigit() for x in pairs) and reader.has_labels:
        remarks.append(
            Message(
                "The labels are read as text, such as {answer}, not ids.",
                answer=brief(pairs[0].target),
            )
        )
    if columns.header is None and columns.is_given:
        remarks.append(
            Message("No header was found, so the first text is {text}.", text=brief(pairs[0].text))
        )
    if len(pairs) > MAX_PAIRS:
        step = len(pairs) // MAX_PAIRS
        remarks.append(
            Message(
                "{max_pairs} of the {count:,} pairs are used: one in every {step:,}, from the "
                "first.",
                max_pairs=MAX_PAIRS,
                count=len(pairs),
                step=step,
            )
            if step > 1
            else Message(
                "{max_pairs} of the {count:,} pairs are used: the first ones.",
                max_pairs=MAX_PAIRS,
                count=len(pairs),
            )
        )
        pairs = pairs[::step][:MAX_PAIRS]
    if sum(len(text.encode()) for pair in pairs for text in astuple(pair)) > MAX_BYTES * 0.9:
        raise HeadscopeError(
            Message("Those pairs have too much text to be saved: about 1 MB. Use fewer.")
        )
    remarks += reader.on_what_is_left_out()
    return PairSet(tuple(pairs), reader.skipped, tuple(filter(None, remarks)))


class _Reader:
    """Goes through a table's rows, and notes what it cannot take as it stands."""

    def __init__(self, table: Table, columns: Columns, tokenizer: Tokenizer | None) -> None:
        self._table, self._columns, self._tokenizer = table, columns, tokenizer
        self._names, self._places = names_in(table, columns.header), dict(columns.places)
        if columns.header is None and not columns.is_given:
            self._names = list(PARTS)
        self._used = {x: plain(self._names[n]) for x, n in self._places.items()}
        if not columns.is_given:
            own = [*map(plain, self._names)]
            if twice := [name for name in self._used.values() if own.count(name) > 1]:
                raise UnclearError(Message("Two columns are called {name}.", name=brief(twice[0])))
        self.skipped: list[str] = []
        self._trimmed: list[int] = []  # the rows that lost a space which may be meant
        self._unread = dict[str, None]()
        self._in_row = self._largest = 0  # ids that spell a part of their own row; the largest id

    @property
    def has_labels(self) -> bool:
        """Whether the answers were taken from “label”, where some sets have ids or classes."""
        return self._used["target"] == "label" and not self._columns.is_given

    def pairs(self) -> Iterator[Pair]:
        header = -1 if (own := self._columns.header) is None else own
        for index, record in enumerate(self._table.records):
            found: Pair | str = ""
            if all(re.fullmatch(r"(:?-{3,}:?)?", text) for text in record.texts) and record.texts:
                continue  # the rule under a header in Markdown
            if index < header and sum(map(bool, record.texts)) >= 3:
                found = Message("it is above the header")
            elif index > header and not (header >= 0 and self._takes_as_header(record)):
                found = self._pair(record)
            if isinstance(found, Pair):
                yield found
            elif found:
                place = self._table.unit.filled(number=record.number)
                self.skipped.append(
                    Message("{place} was skipped: {reason}.", place=place, reason=found)
                )

    def check_ids(self, count: int) -> None:
        """Raises unless the ids are clearly this tokenizer's, or the user has said so."""
        assert self._tokenizer
        is_gpt2 = self._tokenizer.size == GPT2_SIZE and self._largest >= CHOICES
        if not (self._columns.is_given or is_gpt2 or 2 * self._in_row > count):
            name = brief(self._names[self._places["target"]])
            raise UnclearError(
                Message("{name} may hold another model's token ids, or no ids at all.", name=name)
            )

    def on_ids(self, first: Pair) -> str:
        answer = brief(spellings(first.target)[0])
        return Message(
            "The answers are read as this model's token ids, so the first is {answer}.",
            answer=answer,
        )

    def on_what_is_left_out(self) -> Iterator[str]:
        if self._unread:
            yield Message(
                "These columns are not read: {names}.", names=pair_columns.listed([*self._unread])
            )
        if self._trimmed:
            line, more = self._trimmed[0], len(self._trimmed) - 1
            yield sentences(
                Message(
                    "On line {line} and {more:,} more, a space around a text is left out.",
                    line=line,
                    more=more,
                )
                if more
                else Message("On line {line}, a space around a text is left out.", line=line),
                Message("To keep it, put the text in quotation marks."),
            )

    def _takes_as_header(self, record: Record) -> bool:
        """Whether a row is the header again. If so, its order of columns holds from here on."""
        if not any(plain(x.text) == self._used["text"] for x in record.cells if len(x.text) < 40):
            return False
        names = [*map(plain, record.texts)]
        if is_again := {*self._used.values()} <= {*names}:
            self._names = [
                x or Message("column {number}", number=n) for n, x in enumerate(record.texts, 1)
            ]
            self._places = {part: names.index(name) for part, name in self._used.items()}
        return is_again

    def _pair(self, record: Record) -> Pair | str:
        """Returns a row's pair, or why it has none."""
        if record.fault:
            return record.fault
        if len(record.texts) > len(self._names):
            return Message("it has more cells than the {count} columns", count=len(self._names))
        cells = {x: record.cells[n] for x, n in self._places.items() if n < len(record.cells)}
        for n, (name, cell) in enumerate(zip(self._names, record.cells, strict=False)):
            if (cell.text or cell.fault) and n not in self._places.values():
                self._unread[name] = None
        for part in PARTS:
            if part in cells and cells[part].fault:
                return Message(
                    "its {part} is {fault}, which is not one text",
                    part=PART_NAMES[part],
                    fault=cells[part].fault,
                )
            if part in TEXTS and part in cells and cells[part].is_list:
                return Message("its {part} is a list, which is not one text", part=PART_NAMES[part])
            if part in self._places and part != "against" and not cells.get(part, Cell("")).text:
                return Message("it has no {part}", part=PART_NAMES[part])
        if "against" in cells and cells["against"][:3] == ("NA", False, False):
            del cells["against"]  # R writes that for an empty cell
        texts = {part: cell.text for part, cell in cells.items()}
        texts |= (
            self._spelled(record, texts) if self._columns.are_ids else self._spaced(record, cells)
        )
        if strays := [x for x in ANSWERS if x in cells and cells[x].text and not texts[x]]:
            stray = brief(cells[strays[0]].text, 20)
            return Message(
                "its {part}, {stray}, is not the id of a whole token",
                part=PART_NAMES[strays[0]],
                stray=stray,
            )
        return Pair(*(texts.get(part, "") for part in PARTS))

    def _spelled(self, record: Record, texts: Mapping[str, str]) -> dict[str, str]:
        """Returns the answers that a row's ids spell, with "" for any that spells none."""
        assert self._tokenizer
        text_of, ids = self._tokenizer.text_of, {x: _ids(texts.get(x, "")) for x in ANSWERS}
        spelled = {part: [text_of(n) or "" for n in each] for part, each in ids.items()}
        self._largest = max([self._largest, *ids["target"]])
        word = "".join(spelled["target"][:1]).strip()
        self._in_row += len(word) > 1 and any(word in x for x in record.texts if not x.isdigit())
        return {part: _typed(each) if each and all(each) else "" for part, each in spelled.items()}

    def _spaced(self, record: Record, cells: Mapping[str, Cell]) -> dict[str, str]:
        """Returns the answers that keep the space before them, since it seems to be meant.

        A space after every delimiter is a habit. One before only some cells may be meant.
        """
        first, *rest = (cell for cell in record.cells if cell.text)
        is_habit = all(cell.padded for cell in rest) and not first.padded
        loose = {x for x, cell in cells.items() if cell.padded and not (cell.quoted or is_habit)}
        if any(cells[x].shortened or x in loose for x in TEXTS if x in cells):
            self._trimmed.append(record.number)
            return {}
        return {x: f" {cells[x].text}" for x in ANSWERS if x in loose}


def _ids(text: str) -> list[int]:
    """Returns the id in a cell, or those of a list in brackets. It has none if any is no id."""
    is_list = text.startswith("[") and text.endswith("]")
    parts = text[1:-1].replace("'", "").split(",") if is_list else [text]
    found = [ID.fullmatch(part[:30]) for part in parts]
    return [int(re.sub(r"\D", "", each[1])) for each in found if each] if all(found) else []


def _typed(tokens: list[str]) -> str:
    """Returns what to type for exactly these tokens."""
    return as_list(map(as_typed, tokens)) if tokens[1:] else as_typed(tokens[0])
