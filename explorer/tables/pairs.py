"""Turns the rows of a table into a set of pairs. The sets under sets/ are model-written."""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from importlib.resources import files
from typing import NamedTuple

from headscope.explorer.document.state import Pair, on_mixed_rivals
from headscope.explorer.tables.columns import Columns, find_columns
from headscope.explorer.tables.files import tables_in
from headscope.explorer.tables.layouts import PARTS, plain
from headscope.explorer.tables.sources import Source, listed_names
from headscope.explorer.tables.table import SHEET_ERRORS, Cell, Record, check_rows
from headscope.language import Message, sentences
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_BYTES, MAX_PAIRS
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.spacing import as_list, as_typed, quoted_list, spellings

SEED = 0  # of the sample that is taken from a large file
END_OF_TEXT = "<|endoftext|>"  # some sets begin each text with it, as their start token
TEXTS = PARTS[:2]
ANSWERS = PARTS[2:]
ID = re.compile(r"\s*(\d{1,3}([,.\s]\d{3})+|\d{1,9})([.,]00?)?\s*")  # a spreadsheet may format it
GPT2_SIZE = 50257  # the ids in public sets are nearly always GPT-2's
CHOICES = 100  # an "index" that is always lower is a choice or a year, and no token
PART_NAMES = {
    "text": Message("text"),
    "other": Message("other"),
    "target": Message("target"),
    "against": Message("against"),
}


class UnclearError(HeadscopeError):
    """Raised when a file has more than one reading, so that only the user can choose."""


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
    return pairs_of(find_columns(tables_in(text)))


def pairs_of(columns: Columns, tokenizer: Tokenizer | None = None) -> PairSet:
    """Returns a table's pairs. Answers that are ids are spelled by the tokenizer.

    Unless the user has chosen the columns, every row must give a pair of the same parts.
    """
    if columns.doubt:
        raise UnclearError(columns.doubt)
    if not columns.is_enough:
        raise HeadscopeError("There are no pairs in that. Give a text and its answer in each row.")
    check_rows(len(columns.rows))
    reader = _Reader(columns, tokenizer)
    pairs = list(reader.pairs())
    if not pairs:
        raise HeadscopeError(sentences(Message("There are no pairs in that."), *reader.skipped[:1]))
    mixed = on_mixed_rivals(pairs)
    if not columns.is_given and (doubt := next(filter(None, [*reader.doubts, mixed]), "")):
        raise UnclearError(doubt)
    remarks = [columns.table.remark, columns.table.doubt, mixed]
    if columns.is_one_of_several:
        remarks.append(Message("Only the table {name} is read.", name=brief(columns.table.name)))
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
        remarks.append(
            Message(
                "{max_pairs} of the {count:,} pairs are used: a random sample, the same each time.",
                max_pairs=MAX_PAIRS,
                count=len(pairs),
            )
        )
        pairs = _sample(pairs)
    if sum(len(text.encode()) for pair in pairs for text in astuple(pair)) > MAX_BYTES:
        raise HeadscopeError("Those pairs have over 1 MB of text. Use fewer.")
    remarks += reader.on_what_is_left_out()
    return PairSet(tuple(pairs), reader.skipped, tuple(filter(None, remarks)))


def _sample(pairs: list[Pair]) -> list[Pair]:
    """Returns MAX_PAIRS of them, in their order. Only `random()` is the same in every Python."""
    generator = random.Random(SEED)
    lots = sorted((generator.random(), n) for n in range(len(pairs)))
    return [pairs[n] for n in sorted(n for _, n in lots[:MAX_PAIRS])]


class _Reader:
    """Goes through a table's rows, and notes what it cannot take as it stands."""

    def __init__(self, columns: Columns, tokenizer: Tokenizer | None) -> None:
        self._columns = columns
        self._tokenizer = tokenizer
        self._names = columns.names
        self._used = {n for source in columns.sources.values() for n in source.columns}
        self._header = (
            [] if columns.header is None else _plain_names(columns.table.records[columns.header])
        )
        self._order: list[int] | None = None  # where each column is, under a second header
        self.skipped: list[str] = []  # a sentence for each row that gives no pair
        self.doubts: list[str] = []  # one for each row that does not fill the rectangle
        self._trimmed: list[int] = []  # the rows that lost a space which may be meant
        self._unread = dict[str, None]()
        self._ids_in_own_row = 0  # ids that spell a part of their own row
        self._largest_id = 0

    @property
    def has_labels(self) -> bool:
        """Whether the answers were taken from “label”, where some sets have ids or classes."""
        name = self._names[self._columns.sources["target"].column]
        return plain(name) == "label" and not self._columns.is_given

    def pairs(self) -> Iterator[Pair]:
        columns = self._columns
        for record in columns.table.records[: columns.header or 0]:
            if sum(map(bool, record.texts)) >= 3:
                self._skip(record, Message("it is above the header"))
        for record in columns.rows:
            is_rule = record.texts and all(re.fullmatch("(:?-{3,}:?)?", x) for x in record.texts)
            if (is_rule and any(record.texts)) or self._takes_as_header(record):
                continue
            found = self._pair(record)
            if isinstance(found, Pair):
                yield found
            else:
                self._skip(record, found)

    def _skip(self, record: Record, reason: str) -> None:
        place = self._columns.table.unit.filled(number=record.number)
        self.skipped.append(Message("{place} was skipped: {reason}.", place=place, reason=reason))
        self.doubts.append(
            Message("{place} would be skipped: {reason}.", place=place, reason=reason)
        )

    def check_ids(self, count: int) -> None:
        """Raises unless the ids are clearly this tokenizer's, or the user has said so."""
        assert self._tokenizer
        is_gpt2 = self._tokenizer.size == GPT2_SIZE and self._largest_id >= CHOICES
        if not (self._columns.is_given or is_gpt2 or 2 * self._ids_in_own_row > count):
            name = brief(self._names[self._columns.sources["target"].column])
            raise UnclearError(
                "{name} may hold another model's token ids, or no ids at all.", name=name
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
                "These columns are not read: {names}.", names=listed_names([*self._unread])
            )
        if self._trimmed:
            line = self._trimmed[0]
            more = len(self._trimmed) - 1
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
        is_alike = (
            len(record.texts) == len(self._header) > 0 and plain(record.texts[-1]) in self._header
        )
        if not is_alike or sorted(names := _plain_names(record)) != sorted(self._header):
            return False
        self._order = None if names == self._header else [names.index(x) for x in self._header]
        return True

    def _pair(self, record: Record) -> Pair | str:
        """Returns a row's pair, or why it has none."""
        if fault := record.fault or self._misfit(record):
            return fault
        row = record.cells
        if self._order:
            row = [Source(n).cell_in(row) for n in self._order]
        for n, (name, cell) in enumerate(zip(self._names, row, strict=False)):
            if cell.is_filled and n not in self._used:
                self._unread[name] = None
        cells = {part: source.cell_in(row) for part, source in self._columns.sources.items()}
        cells |= {part: _joined(cells[part]) for part in TEXTS if part in cells}
        for part, cell in cells.items():
            if fault := cell.fault or (cell.text if cell.text in SHEET_ERRORS else ""):
                return Message("its {part} is {fault}", part=PART_NAMES[part], fault=fault)
            if part != "against" and not cell.text:
                return Message("it has no {part}", part=PART_NAMES[part])
        if cells.get("against") == Cell("NA"):
            del cells["against"]  # R writes that for an empty cell
        texts = {part: cell.text for part, cell in cells.items()}
        if self._columns.are_ids:
            texts |= self._spelled(record, texts)
        else:
            texts |= self._spaced(record, cells)
        if strays := [x for x in ANSWERS if x in cells and cells[x].text and not texts[x]]:
            return Message(
                "its {part}, {stray}, is not the id of a whole token",
                part=PART_NAMES[strays[0]],
                stray=brief(cells[strays[0]].text, 20),
            )
        return Pair(*(texts.get(part, "") for part in PARTS))

    def _misfit(self, record: Record) -> str:
        """Says if a row has more cells than there are columns, or so few that they may shift."""
        if len(record.texts) > len(self._names):
            return Message("it has more cells than the {count} columns", count=len(self._names))
        needed = max(self._used) + 1
        if not self._columns.is_given:
            needed = max(needed, len(self._header))
        if self._columns.table.is_delimited and len(record.cells) < needed:
            return Message("it has fewer cells than the {count} columns", count=len(self._names))
        return ""

    def _spelled(self, record: Record, texts: Mapping[str, str]) -> dict[str, str]:
        """Returns the answers that a row's ids spell, with "" for any that spells none."""
        assert self._tokenizer
        text_of = self._tokenizer.text_of
        ids = {x: _ids(texts.get(x, "")) for x in ANSWERS}
        spelled = {part: [text_of(n) or "" for n in each] for part, each in ids.items()}
        self._largest_id = max([self._largest_id, *ids["target"]])
        word = "".join(spelled["target"][:1]).strip()
        if len(word) > 1 and any(word in x for x in record.texts if not x.isdigit()):
            self._ids_in_own_row += 1
        return {part: _typed(each) if each and all(each) else "" for part, each in spelled.items()}

    def _spaced(self, record: Record, cells: Mapping[str, Cell]) -> dict[str, str]:
        """Returns the answers that keep the space before them, since it seems to be meant.

        A space after every delimiter is a habit. One before only some cells may be meant.
        """
        first, *rest = (cell for cell in record.cells if cell.text)
        is_habit = all(cell.padded or cell.quoted for cell in rest) and not first.padded
        loose = {x for x, cell in cells.items() if cell.padded and not (cell.quoted or is_habit)}
        if any(cells[x].shortened or x in loose for x in TEXTS if x in cells):
            self._trimmed.append(record.number)
            return {}
        return {x: f" {cells[x].text}" for x in ANSWERS if x in loose}


def _plain_names(record: Record) -> list[str]:
    return [plain(text) for text in record.texts]


def _joined(cell: Cell) -> Cell:
    """Returns a text that is kept as a list of spans, each with its own space, as one text."""
    if not (spans := quoted_list(cell.text)):
        return cell
    if not any(span.startswith(" ") for span in spans[1:]):
        return Cell("", fault=Message("a list of {count}", count=len(spans)))
    return Cell("".join(spans).removeprefix(END_OF_TEXT), quoted=True)


def _ids(text: str) -> list[int]:
    """Returns the id in a cell, or those of a list in brackets. It has none if any is no id."""
    is_list = text.startswith("[") and text.endswith("]")
    parts = text[1:-1].replace("'", "").split(",") if is_list else [text]
    found = [ID.fullmatch(part[:30]) for part in parts]
    return [int(re.sub(r"\D", "", each[1])) for each in found if each] if all(found) else []


def _typed(tokens: list[str]) -> str:
    """Returns what to type for exactly these tokens."""
    return as_list(map(as_typed, tokens)) if tokens[1:] else as_typed(tokens[0])
