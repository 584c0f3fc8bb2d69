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
from headscope.explorer.tables.layouts import PARTS, normalise_name
from headscope.explorer.tables.sources import Source, format_names
from headscope.explorer.tables.table import SHEET_ERRORS, Cell, Record, check_row_count
from headscope.language import Message, join_sentences
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_BYTES, MAX_PAIRS
from headscope.models.tokenizers.answer_syntax import as_list, as_typed, quoted_list, spellings
from headscope.models.tokenizers.base import END_OF_TEXT, GPT2_SIZE, Tokenizer

SAMPLE_SEED = 0  # of the sample that is taken from a large file
TEXT_PARTS = ("text", "other")
ANSWER_PARTS = ("target", "against")
# A token id. A spreadsheet may have given it thousands separators or decimals.
TOKEN_ID = re.compile(r"\s*(\d{1,3}([,.\s]\d{3})+|\d{1,9})([.,]00?)?\s*")
MIN_LIKELY_TOKEN_ID = 100  # an "index" that is always lower is a choice or a year, not a token
PART_NAMES = {
    "text": Message("text"),
    "other": Message("other"),
    "target": Message("target"),
    "against": Message("against"),
}


class UnclearError(HeadscopeError):
    """Raised when a file can be read in several ways, so that only the user can choose."""


class PairSet(NamedTuple):
    """The pairs that were read, with sentences on what was skipped or changed."""

    pairs: tuple[Pair, ...]
    skipped: list[str]  # a sentence for each bad row
    remarks: tuple[str, ...] = ()  # on anything else that was not used as it was given

    @property
    def warning(self) -> str:
        """The remarks and the first few skipped rows, as one text."""
        more = len(self.skipped) - 3
        if more <= 1:
            return join_sentences(*self.remarks, *self.skipped)
        summary = Message("{more:,} more rows were skipped.", more=more)
        return join_sentences(*self.remarks, *self.skipped[:3], summary)


class _SkippedRow(NamedTuple):
    """A row that gives no pair."""

    location: str  # such as “Line 3”
    reason: str

    def as_remark(self) -> str:
        return Message("{place} was skipped: {reason}.", place=self.location, reason=self.reason)

    def as_ambiguity(self) -> str:
        return Message(
            "{place} would be skipped: {reason}.", place=self.location, reason=self.reason
        )


def bundled(name: str) -> tuple[Pair, ...]:
    """Returns a built-in set of pairs. An answer that is a word gets a space."""
    pair_set = read_pairs(files(__package__).joinpath(f"sets/{name}.csv").read_text("utf-8"))
    return tuple(
        replace(pair, target=f" {pair.target}", against=f" {pair.against}")
        if pair.target.isalpha()
        else pair
        for pair in pair_set.pairs
    )


def read_pairs(text: str) -> PairSet:
    return pairs_of(find_columns(tables_in(text)))


def pairs_of(columns: Columns, tokenizer: Tokenizer | None = None) -> PairSet:
    """Returns a table's pairs. Answers that are ids are decoded by the tokenizer.

    Unless the user has chosen the columns, every row must give a pair of the same parts.
    """
    if columns.ambiguity:
        raise UnclearError(columns.ambiguity)
    if not columns.is_enough:
        raise HeadscopeError("There are no pairs in that. Give a text and its answer in each row.")
    check_row_count(len(columns.rows))
    reader = _PairReader(columns, tokenizer)
    pairs = list(reader.pairs())
    skipped = [row.as_remark() for row in reader.skipped_rows]
    if not pairs:
        raise HeadscopeError(join_sentences(Message("There are no pairs in that."), *skipped[:1]))
    mixed_rivals = on_mixed_rivals(pairs)
    if not columns.is_given:
        if reader.skipped_rows:
            raise UnclearError(reader.skipped_rows[0].as_ambiguity())
        if mixed_rivals:
            raise UnclearError(mixed_rivals)
    remarks = [columns.table.remark, columns.table.ambiguity, mixed_rivals]
    if columns.is_one_of_several:
        remarks.append(Message("Only the table {name} is read.", name=brief(columns.table.name)))
    if columns.are_ids:
        reader.check_ids(len(pairs))
        remarks.append(reader.remark_on_ids(pairs[0]))
    elif all(pair.target.strip().isdigit() for pair in pairs) and reader.uses_label_column:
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
        pairs = _random_sample(pairs)
    if sum(len(text.encode()) for pair in pairs for text in astuple(pair)) > MAX_BYTES:
        raise HeadscopeError("Those pairs have over 1 MB of text. Use fewer.")
    remarks += reader.remarks_on_omissions()
    return PairSet(tuple(pairs), skipped, tuple(filter(None, remarks)))


def _random_sample(pairs: list[Pair]) -> list[Pair]:
    """Returns MAX_PAIRS of them, in their order. Only `random()` is the same in every Python."""
    generator = random.Random(SAMPLE_SEED)
    draws = [generator.random() for _ in pairs]
    shuffled = sorted(range(len(pairs)), key=lambda index: draws[index])
    return [pairs[index] for index in sorted(shuffled[:MAX_PAIRS])]


class _PairReader:
    """Reads a pair from each row of a table, and notes what it cannot use as it was given."""

    def __init__(self, columns: Columns, tokenizer: Tokenizer | None) -> None:
        self._columns = columns
        self._tokenizer = tokenizer
        self._names = columns.names
        self._used_columns = {
            column for source in columns.sources.values() for column in source.columns
        }
        self._header_names: list[str] = []
        if columns.header is not None:
            self._header_names = _normalised_names(columns.table.records[columns.header])
        self._column_order: list[int] | None = None  # where each column is, under a second header
        self.skipped_rows: list[_SkippedRow] = []
        self._trimmed_lines: list[int] = []  # those whose text lost a space that may be meant
        self._unread_names: dict[str, None] = {}  # an ordered set of unused columns with content
        self._n_ids_found_in_row = 0  # answers whose decoded id also occurs in their row's text
        self._largest_id = 0

    @property
    def uses_label_column(self) -> bool:
        """Whether the answers were taken from “label”, where some sets have ids or classes."""
        name = self._names[self._columns.sources["target"].column]
        return normalise_name(name) == "label" and not self._columns.is_given

    def pairs(self) -> Iterator[Pair]:
        columns = self._columns
        for record in columns.table.records[: columns.header or 0]:
            if sum(map(bool, record.texts)) >= 3:
                self._skip(record, Message("it is above the header"))
        for record in columns.rows:
            if _is_markdown_rule(record) or self._adopt_repeated_header(record):
                continue
            pair_or_reason = self._read_pair(record)
            if isinstance(pair_or_reason, Pair):
                yield pair_or_reason
            else:
                self._skip(record, pair_or_reason)

    def _skip(self, record: Record, reason: str) -> None:
        location = self._columns.table.row_label.filled(number=record.number)
        self.skipped_rows.append(_SkippedRow(location, reason))

    def check_ids(self, n_pairs: int) -> None:
        """Raises unless the ids are clearly this tokenizer's, or the user has said so."""
        assert self._tokenizer
        # The ids in public data sets are nearly always GPT-2's.
        is_gpt2 = self._tokenizer.size == GPT2_SIZE and self._largest_id >= MIN_LIKELY_TOKEN_ID
        mostly_fit_rows = 2 * self._n_ids_found_in_row > n_pairs
        if not (self._columns.is_given or is_gpt2 or mostly_fit_rows):
            name = brief(self._names[self._columns.sources["target"].column])
            raise UnclearError(
                "{name} may hold another model's token ids, or no ids at all.", name=name
            )

    def remark_on_ids(self, first: Pair) -> str:
        answer = brief(spellings(first.target)[0])
        return Message(
            "The answers are read as this model's token ids, so the first is {answer}.",
            answer=answer,
        )

    def remarks_on_omissions(self) -> Iterator[str]:
        if self._unread_names:
            yield Message(
                "These columns are not read: {names}.", names=format_names(list(self._unread_names))
            )
        if self._trimmed_lines:
            line = self._trimmed_lines[0]
            more = len(self._trimmed_lines) - 1
            if more:
                remark = Message(
                    "On line {line} and {more:,} more, a space around a text is left out.",
                    line=line,
                    more=more,
                )
            else:
                remark = Message("On line {line}, a space around a text is left out.", line=line)
            yield join_sentences(remark, Message("To keep it, put the text in quotation marks."))

    def _adopt_repeated_header(self, record: Record) -> bool:
        """Returns whether a row is the header again. If so, adopts its order of columns."""
        header = self._header_names
        texts = record.texts
        # Most rows fail this quick test, and need not be normalised whole.
        if not header or len(texts) != len(header) or normalise_name(texts[-1]) not in header:
            return False
        names = _normalised_names(record)
        if sorted(names) != sorted(header):
            return False
        self._column_order = None if names == header else [names.index(name) for name in header]
        return True

    def _read_pair(self, record: Record) -> Pair | str:
        """Returns a row's pair, or why it has none."""
        if problem := record.problem or self._width_problem(record):
            return problem
        row = record.cells
        if self._column_order:
            row = [Source(column).read_cell(row) for column in self._column_order]
        for column, (name, cell) in enumerate(zip(self._names, row, strict=False)):
            if cell.is_filled and column not in self._used_columns:
                self._unread_names[name] = None
        cells = {part: source.read_cell(row) for part, source in self._columns.sources.items()}
        cells |= {part: _join_spans(cells[part]) for part in TEXT_PARTS if part in cells}
        for part, cell in cells.items():
            if cell.problem or cell.text in SHEET_ERRORS:
                problem = cell.problem or cell.text
                return Message("its {part} is {fault}", part=PART_NAMES[part], fault=problem)
            if part != "against" and not cell.text:
                return Message("it has no {part}", part=PART_NAMES[part])
        if cells.get("against") == Cell("NA"):
            del cells["against"]  # R writes that for an empty cell
        texts = {part: cell.text for part, cell in cells.items()}
        if self._columns.are_ids:
            texts |= self._decode_answers(record, texts)
        else:
            texts |= self._answers_with_space(record, cells)
        for part in ANSWER_PARTS:
            if part in cells and cells[part].text and not texts[part]:
                return Message(
                    "its {part}, {stray}, is not the id of a whole token",
                    part=PART_NAMES[part],
                    stray=brief(cells[part].text, 20),
                )
        return Pair(*(texts.get(part, "") for part in PARTS))

    def _width_problem(self, record: Record) -> str:
        """Returns a reason if a row has too many cells, or so few that they may have shifted."""
        if len(record.texts) > len(self._names):
            return Message("it has more cells than the {count} columns", count=len(self._names))
        min_cells = max(self._used_columns) + 1
        if not self._columns.is_given:
            min_cells = max(min_cells, len(self._header_names))
        if self._columns.table.is_delimited and len(record.cells) < min_cells:
            return Message("it has fewer cells than the {count} columns", count=len(self._names))
        return ""

    def _decode_answers(self, record: Record, texts: Mapping[str, str]) -> dict[str, str]:
        """Returns the answers that a row's ids decode to, with "" where any id is not a token's."""
        assert self._tokenizer
        text_of = self._tokenizer.text_of
        ids = {part: _parse_ids(texts.get(part, "")) for part in ANSWER_PARTS}
        decoded = {part: [text_of(token_id) or "" for token_id in ids[part]] for part in ids}
        self._largest_id = max([self._largest_id, *ids["target"]])
        target = decoded["target"][0].strip() if decoded["target"] else ""
        if len(target) > 1 and any(target in text for text in record.texts if not text.isdigit()):
            self._n_ids_found_in_row += 1
        return {
            part: _as_typed_answer(tokens) if tokens and all(tokens) else ""
            for part, tokens in decoded.items()
        }

    def _answers_with_space(self, record: Record, cells: Mapping[str, Cell]) -> dict[str, str]:
        """Returns the answers that keep the space before them, since it seems to be meant.

        A space after every delimiter is only formatting. One before only some cells may be meant.
        """
        first, *rest = (cell for cell in record.cells if cell.text)
        is_formatting = not first.is_padded and all(
            cell.is_padded or cell.is_quoted for cell in rest
        )
        padded_parts = {
            part
            for part, cell in cells.items()
            if cell.is_padded and not (cell.is_quoted or is_formatting)
        }
        if any(
            cells[part].is_trimmed or part in padded_parts for part in TEXT_PARTS if part in cells
        ):
            self._trimmed_lines.append(record.number)
            return {}
        return {part: f" {cells[part].text}" for part in ANSWER_PARTS if part in padded_parts}


def _normalised_names(record: Record) -> list[str]:
    return [normalise_name(text) for text in record.texts]


def _is_markdown_rule(record: Record) -> bool:
    """Whether a row is the line of dashes under the header of a Markdown table."""
    texts = record.texts
    return any(texts) and all(re.fullmatch("(:?-{3,}:?)?", text) for text in texts)


def _join_spans(cell: Cell) -> Cell:
    """Joins a text that is stored as a list of spans, each with its own leading space."""
    if not (spans := quoted_list(cell.text)):
        return cell
    if not any(span.startswith(" ") for span in spans[1:]):
        return Cell("", problem=Message("a list of {count}", count=len(spans)))
    # Some data sets begin each text with END_OF_TEXT, as their start token.
    return Cell("".join(spans).removeprefix(END_OF_TEXT), is_quoted=True)


def _parse_ids(text: str) -> list[int]:
    """Returns the id in a cell, or those of a list in brackets. Returns none if any is invalid."""
    is_list = text.startswith("[") and text.endswith("]")
    items = text[1:-1].replace("'", "").split(",") if is_list else [text]
    ids = []
    for item in items:
        if not (match := TOKEN_ID.fullmatch(item[:30])):
            return []
        ids.append(int(re.sub(r"\D", "", match[1])))
    return ids


def _as_typed_answer(tokens: list[str]) -> str:
    """Returns what a user would type in the answer field for exactly these tokens."""
    return as_list(map(as_typed, tokens)) if len(tokens) > 1 else as_typed(tokens[0])
