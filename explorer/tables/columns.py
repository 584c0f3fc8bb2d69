"""Decides which table of a file holds the pairs, and which of its columns each part.

Where a file has more than one reading, the likeliest is returned with the reason to ask.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from headscope.explorer.tables.layouts import (
    BESIDE,
    IDS,
    PARTS,
    is_header,
    is_known,
    layout_of,
    plain,
)
from headscope.explorer.tables.sources import BLANK, Source, listed_names, parse_source
from headscope.explorer.tables.table import ABOVE_HEADER, Record, Table
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief
from headscope.models.tokenizers.spacing import quoted_list

SAMPLE = 200  # rows that show what a column holds
TABLE = "table"  # the part of --columns that chooses a sheet or a list
IN_HEADERS = {"sentence", "prompt", "text", "good", "bad"}


@dataclass(frozen=True)
class Columns:
    """Where a file's pairs are: in which table, under which header and in which columns."""

    table: Table
    header: int | None  # the index of the record that names the columns
    sources: Mapping[str, Source] = field(default_factory=dict)  # of the parts that it has
    are_ids: bool = False  # the answers are token ids
    is_given: bool = False  # the user has said so
    doubt: str = ""  # why the user must be asked
    is_one_of_several: bool = False  # the file has other tables that might be meant

    @property
    def is_enough(self) -> bool:
        return {"text", "target"} <= self.sources.keys()

    @property
    def rows(self) -> list[Record]:
        return self.table.records[0 if self.header is None else self.header + 1 :]

    @cached_property
    def names(self) -> list[str]:
        """A name for each column: its own, or else its number."""
        own = [] if self.header is None else self.table.records[self.header].texts
        if own and self.table.is_delimited:  # a cell beyond the header's is from a stray delimiter
            width = len(self.table.records[self.header or 0].cells)
        else:
            width = max(len(own), max((len(row.texts) for row in self.rows[:SAMPLE]), default=0))
        padded = [name.strip() for name in own] + [""] * (width - len(own))
        return [name or Message("column {number}", number=n) for n, name in enumerate(padded, 1)]

    def sample(self, column: int) -> list[str]:
        """Returns the first texts of a column, without the empty ones."""
        cells = (Source(column).cell_in(row.cells) for row in self.rows[:SAMPLE])
        return [cell.text for cell in cells if cell.text]

    def choices(self) -> list[Source]:
        """Returns the sources to choose from: each column, its lists' members, and its fillings."""
        found = []
        for column in range(len(self.names)):
            texts = self.sample(column)
            found.append(Source(column))
            longest = max((len(quoted_list(text)) for text in texts), default=0)
            found += [Source(column, member=n) for n in range(min(longest, 8))]
            if self.is_template(column):
                others = (n for n in range(min(len(self.names), 40)) if n != column)
                found += [Source(column, subject=n) for n in others]
        return list(dict.fromkeys([*found, *self.sources.values()]))

    def written(self) -> str:
        """Returns the value of `--columns` that asks for just these."""
        parts = {x: self.sources[x].written(self.names) if x in self.sources else "" for x in PARTS}
        if self.are_ids:
            parts["target"] += ":ids"
        if self.is_one_of_several:
            parts = {TABLE: self.table.name} | parts
        return ",".join(f"{part}={name}" for part, name in parts.items())

    def doubting(self, doubt: str) -> "Columns":
        """Returns these with a reason to ask, unless they have one or the user has chosen them."""
        return self if self.is_given or self.doubt else replace(self, doubt=doubt)

    def with_templates_filled(self) -> "Columns":
        """Fills texts that have a blank, such as {}, from the column of their subject."""
        columns = self
        for part in ("text", "other"):
            source = self.sources.get(part)
            if source and source == Source(source.column) and self.is_template(source.column):
                columns = columns._filling(part, source.column)
        return columns

    def is_template(self, column: int) -> bool:
        return any(map(BLANK.search, self.sample(column)))

    def _filling(self, part: str, column: int) -> "Columns":
        name = self.names[column]
        prefix = name[: name.rfind(".") + 1]
        names = [plain(each) for each in self.names]
        blank = next(filter(None, map(BLANK.search, self.sample(column))))[0]
        meant = [plain(blank), plain(f"{prefix}subject") if part == "text" else ""]
        if found := [names.index(each) for each in meant if each and each in names]:
            filled = Source(column, subject=found[0])
            return replace(self, sources={**self.sources, part: filled})
        used = {source.column for source in self.sources.values()}
        subject = next((n for n in range(len(names)) if n not in used), None)
        if self.is_given or subject is None:
            return self
        guess = replace(self, sources={**self.sources, part: Source(column, subject=subject)})
        return guess.doubting(Message("The texts in {name} look like templates.", name=brief(name)))


def find_columns(tables: Sequence[Table]) -> Columns:
    """Returns the likeliest reading of a file, with a doubt unless it is the only one."""
    columns, doubt = _likeliest(tables)
    return replace(columns, doubt=doubt or columns.doubt)


def _likeliest(tables: Sequence[Table]) -> tuple[Columns, str]:
    """Returns the reading of the likeliest table, and a doubt if another is just as likely."""
    readings = [columns_of(table) for table in tables if table.is_wide] or [columns_of(tables[0])]
    equals = [each for each in readings if is_header(each.names)] or readings
    names = listed_names([each.table.name for each in equals])
    doubt = Message("It has several tables: {names}.", names=names) if len(equals) > 1 else ""
    return replace(equals[0], is_one_of_several=len(readings) > 1), doubt


def columns_of(table: Table) -> Columns:
    """Returns the likeliest reading of one table."""
    columns = Columns(table, _header_of(table), doubt=table.doubt)
    if columns.header is None:
        return _by_order(columns)
    layout = layout_of(table.records[columns.header].texts)
    sources = {part: Source(column) for part, column in layout.places.items()}
    columns = replace(columns, sources=sources, are_ids=layout.are_ids)
    if not columns.is_enough:
        return _guessed(columns)
    if undecided := [columns.names[n] for n in layout.undecided if columns.sample(n)]:
        columns = columns.doubting(
            Message("It is not clear whether to read {names}.", names=listed_names(undecided))
        )
    return _with_lists_split(columns.with_templates_filled())


def given_columns(tables: Sequence[Table], written: str) -> Columns:
    """Reads `text=sentence,other=,target=3:ids`: a source for each part, or none."""
    wanted = _parts_in(written)
    found, doubt = _likeliest(tables)
    if TABLE in wanted:
        found = replace(columns_of(_table_named(wanted.pop(TABLE), tables)), is_one_of_several=True)
        doubt = ""
    if not wanted:
        return replace(found, doubt=doubt or found.doubt)
    sources = {part: re.sub(":(ids|text)$", "", name) for part, name in wanted.items()}
    columns = Columns(found.table, _header_with(sources, found), is_given=True)
    taken = {part: parse_source(name, columns.names) for part, name in sources.items() if name}
    layout = layout_of([] if columns.header is None else columns.names)
    used = {source.column for source in taken.values()}
    known = {x: Source(n) for x, n in layout.places.items() if x not in sources and n not in used}
    columns = replace(columns, sources=known | taken, is_one_of_several=found.is_one_of_several)
    if not columns.is_enough:
        return _guessed(replace(columns, is_given=False))
    is_named_ids = IDS.search(plain(columns.names[columns.sources["target"].column]))
    are_ids = ":ids" in written or (bool(is_named_ids) and ":text" not in written)
    return replace(columns, are_ids=are_ids, doubt=doubt).with_templates_filled()


def _parts_in(written: str) -> dict[str, str]:
    parts = {}
    for each in re.split(r",(?=\s*\w+\s*=)", written):
        part, _, name = each.partition("=")
        if (part := part.strip().lower()) not in (*PARTS, TABLE):
            raise HeadscopeError(
                "--columns names {stray}. Use {names}, as in text=sentence,target=3.",
                stray=brief(part),
                names=", ".join((*PARTS, TABLE)),
            )
        parts[part] = name.strip()
    return parts


def _table_named(name: str, tables: Sequence[Table]) -> Table:
    for table in tables:
        if table.name.strip().lower() == name.lower():
            return table
    names = listed_names([table.name for table in tables])
    raise HeadscopeError("There is no table {name}, only {names}.", name=brief(name), names=names)


def _header_of(table: Table) -> int | None:
    """Returns the row that names the columns: one with known names, or one unlike the rest."""
    if table.has_names:
        return 0
    rows = [each.texts for each in table.records[:ABOVE_HEADER]]
    if (known := next((n for n, row in enumerate(rows) if is_header(row)), None)) is not None:
        return known
    usual_width = min(3, max(map(len, rows), default=0))  # a title is narrower
    first = next((n for n, row in enumerate(rows) if len(row) >= usual_width), None)
    return first if first is not None and _are_names(rows[first], rows[first + 1 :]) else None


def _header_with(sources: Mapping[str, str], found: Columns) -> int | None:
    """Returns the first row that has all the names that the user gave, or else the one found."""
    named = {plain(x) for x in sources.values() if re.fullmatch(r"[^\[{]+", x) and not x.isdigit()}
    for n, record in enumerate(found.table.records[:ABOVE_HEADER]):
        if named and named <= set(map(plain, record.texts)):
            return n
    return found.header


def _are_names(first: list[str], rest: list[list[str]]) -> bool:
    """Guesses whether a row is a header: by its words, or as its cells are unlike those below."""
    named = [text for text in first if IN_HEADERS & set(plain(text).split("_"))]
    if any(map(is_known, first)) or len(named) > 1:
        return True
    for n, text in enumerate(first):
        below = [row[n] for row in rest if len(row) > n and row[n]]
        is_unlike_in_length = {len(x.split()) > 1 for x in below} == {len(text.split()) < 2}
        is_unlike_in_case = text.istitle() and len(below) > 1 and all(map(str.islower, below))
        if is_unlike_in_length or is_unlike_in_case:
            return True
    return False


def _by_order(columns: Columns) -> Columns:
    """Reads a table with no header. It is clear if every row is two texts and one or two words."""
    if (width := len(columns.names)) < 2:
        return columns
    rows = [row.texts for row in columns.rows if len(row.texts) > 1]
    lengths = [[len(text.split()) for text in row] for row in rows[:SAMPLE]]
    is_clear = all(min(row[:2]) > 1 and max(row[2:], default=0) == 1 for row in lengths)
    if width in (3, 4) and is_clear:
        return replace(columns, sources={x: Source(n) for n, x in enumerate(PARTS[:width])})
    return _guessed(columns.doubting(Message("It has no header that names its columns.")))


def _guessed(columns: Columns) -> Columns:
    """Completes the sources with a guess: the longest column is the text, a short one an answer."""
    if len(columns.names) < 2:
        return columns
    doubt = (
        Message("It is not clear which column has the answer, among {names}.")
        if "text" in columns.sources
        else Message("It is not clear which column has the text, among {names}.")
    )
    sources = dict(columns.sources)
    free = _free_columns(columns)
    texts = [n for n, length in free.items() if length >= 0.6 * max(free.values())]
    if "text" not in sources and texts:
        sources |= zip(("text", "other"), map(Source, texts), strict=False)
    used = {source.column for source in sources.values()}
    if "target" not in sources:
        answers = [Source(n) for n in free if n not in used]
        if not answers and "other" in sources:
            answers = [sources.pop("other")]
        missing = [part for part in ("target", "against") if part not in sources]
        sources |= zip(missing, answers, strict=False)
    guess = replace(columns, sources=sources)
    guess = guess.doubting(doubt.filled(names=listed_names(columns.names)))
    return _with_lists_split(guess.with_templates_filled()) if guess.is_enough else guess


def _free_columns(columns: Columns) -> dict[int, float]:
    """Returns the mean length of each unused column that may hold a part of a pair."""
    used = {source.column for source in columns.sources.values()}
    free = {}
    for n, name in enumerate(columns.names):
        texts = columns.sample(n)
        counts_rows = any(texts == [str(k + at) for k in range(len(texts))] for at in (0, 1))
        describes_row = not isinstance(name, Message) and BESIDE.fullmatch(plain(name))
        if n not in used and (columns.is_template(n) or not (counts_rows or describes_row)):
            free[n] = fmean(map(len, texts))
    return free


def _with_lists_split(columns: Columns) -> Columns:
    """Doubts answers that come in twos with no rival, since those may be a right and a wrong."""
    target = columns.sources["target"]
    if "against" in columns.sources:
        return columns
    if {len(quoted_list(text)) for text in columns.sample(target.column)} != {2}:
        return columns
    split = {"target": replace(target, member=0), "against": replace(target, member=1)}
    return replace(columns, sources={**columns.sources, **split}).doubting(
        Message(
            "Each row of {name} has two answers, which may be a right and a wrong one.",
            name=brief(columns.names[target.column]),
        )
    )
