"""Decides which table of a file holds the pairs, and which of its columns each part.

Where a file can be read in several ways, the likeliest is returned with an `ambiguity`: a
sentence that says why the user must be asked.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from headscope.explorer.tables.layouts import (
    ID_SUFFIX,
    METADATA_NAME,
    PARTS,
    is_header,
    is_known_name,
    match_header,
    normalise_name,
)
from headscope.explorer.tables.sources import (
    PLACEHOLDER,
    Source,
    format_names,
    named_column,
    parse_source,
)
from headscope.explorer.tables.table import MAX_ROWS_ABOVE_HEADER, Record, Table
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief
from headscope.models.tokenizers.answer_syntax import quoted_list

SAMPLE_ROWS = 200  # how many are looked at to tell what a column holds
TABLE_KEY = "table"  # the key in --columns that chooses a sheet or a list
HEADER_WORDS = {"sentence", "prompt", "text", "good", "bad"}


@dataclass(frozen=True)
class Columns:
    """Where a file's pairs are: in which table, under which header and in which columns."""

    table: Table
    header: int | None  # the index of the record that names the columns
    sources: Mapping[str, Source] = field(default_factory=dict)  # by part, for those it has
    are_ids: bool = False  # the answers are token ids
    is_given: bool = False  # the user chose these columns, so nothing was guessed
    ambiguity: str = ""  # why the user must be asked
    is_one_of_several: bool = False  # the file has other tables that might be meant

    @property
    def is_enough(self) -> bool:
        return {"text", "target"} <= self.sources.keys()

    @property
    def rows(self) -> list[Record]:
        """The records below the header."""
        start = 0 if self.header is None else self.header + 1
        return self.table.records[start:]

    @cached_property
    def names(self) -> list[str]:
        """A name for each column: its own, or else its number."""
        header = None if self.header is None else self.table.records[self.header]
        texts = [] if header is None else header.texts
        if header is not None and texts and self.table.is_delimited:
            width = len(header.cells)  # a cell beyond the header's is from a stray delimiter
        else:
            widest_row = max((len(row.texts) for row in self.rows[:SAMPLE_ROWS]), default=0)
            width = max(len(texts), widest_row)
        names = [text.strip() for text in texts] + [""] * (width - len(texts))
        return [
            name or Message("column {number}", number=number)
            for number, name in enumerate(names, 1)
        ]

    def sample(self, column: int) -> list[str]:
        """Returns the first texts of a column, without the empty ones."""
        cells = (Source(column).read_cell(row.cells) for row in self.rows[:SAMPLE_ROWS])
        return [cell.text for cell in cells if cell.text]

    def choices(self) -> list[Source]:
        """Returns the sources that the user can choose from.

        They are each column, each member of its lists, and its template with each other column.
        """
        sources = []
        for column in range(len(self.names)):
            sources.append(Source(column))
            longest_list = max((len(quoted_list(text)) for text in self.sample(column)), default=0)
            sources += [Source(column, member=member) for member in range(min(longest_list, 8))]
            if self.is_template(column):
                subjects = range(min(len(self.names), 40))
                sources += [Source(column, subject=other) for other in subjects if other != column]
        return list(dict.fromkeys([*sources, *self.sources.values()]))

    def written(self) -> str:
        """Returns the value of `--columns` that asks for just these."""
        specs = {
            part: self.sources[part].written(self.names) if part in self.sources else ""
            for part in PARTS
        }
        if self.are_ids:
            specs["target"] += ":ids"
        if self.is_one_of_several:
            specs = {TABLE_KEY: self.table.name} | specs
        return ",".join(f"{key}={spec}" for key, spec in specs.items())

    def with_ambiguity(self, ambiguity: str) -> "Columns":
        """Adds a reason to ask the user, unless there is one or the user chose the columns."""
        return self if self.is_given or self.ambiguity else replace(self, ambiguity=ambiguity)

    def with_templates_filled(self) -> "Columns":
        """Fills texts that have a placeholder, such as {}, from the column of their subject."""
        columns = self
        for part in ("text", "other"):
            source = self.sources.get(part)
            if source and source == Source(source.column) and self.is_template(source.column):
                columns = columns._with_template_filled(part, source.column)
        return columns

    def is_template(self, column: int) -> bool:
        return any(map(PLACEHOLDER.search, self.sample(column)))

    def _with_template_filled(self, part: str, column: int) -> "Columns":
        """Takes the subject from the column that is named for it, or else guesses an unused one."""
        name = self.names[column]
        names = [normalise_name(other) for other in self.names]
        matches = (PLACEHOLDER.search(text) for text in self.sample(column))
        placeholder = next(match[0] for match in matches if match)
        subject_names = [normalise_name(placeholder)]
        if part == "text":
            prefix = name[: name.rfind(".") + 1]  # of a column from a nested JSON object
            subject_names.append(normalise_name(f"{prefix}subject"))
        for subject_name in subject_names:
            if subject_name and subject_name in names:
                source = Source(column, subject=names.index(subject_name))
                return replace(self, sources={**self.sources, part: source})
        used = {source.column for source in self.sources.values()}
        subject = next((other for other in range(len(names)) if other not in used), None)
        if self.is_given or subject is None:
            return self
        guess = replace(self, sources={**self.sources, part: Source(column, subject=subject)})
        return guess.with_ambiguity(
            Message("The texts in {name} look like templates.", name=brief(name))
        )


def find_columns(tables: Sequence[Table]) -> Columns:
    """Returns a file's likeliest column mapping, with an ambiguity unless it is the only one."""
    columns, table_ambiguity = _likeliest_mapping(tables)
    return replace(columns, ambiguity=table_ambiguity or columns.ambiguity)


def _likeliest_mapping(tables: Sequence[Table]) -> tuple[Columns, str]:
    """Returns the likeliest table's mapping, and an ambiguity if another table is as likely."""
    mappings = [columns_of(table) for table in tables if table.is_wide] or [columns_of(tables[0])]
    likeliest = [mapping for mapping in mappings if is_header(mapping.names)] or mappings
    ambiguity = ""
    if len(likeliest) > 1:
        names = format_names([mapping.table.name for mapping in likeliest])
        ambiguity = Message("It has several tables: {names}.", names=names)
    return replace(likeliest[0], is_one_of_several=len(mappings) > 1), ambiguity


def columns_of(table: Table) -> Columns:
    """Returns the likeliest column mapping of one table."""
    columns = Columns(table, _find_header(table), ambiguity=table.ambiguity)
    if columns.header is None:
        return _infer_from_order(columns)
    layout = match_header(table.records[columns.header].texts)
    sources = {part: Source(column) for part, column in layout.indices.items()}
    columns = replace(columns, sources=sources, are_ids=layout.are_ids)
    if not columns.is_enough:
        return _guess_missing(columns)
    ambiguous = [columns.names[column] for column in layout.ambiguous if columns.sample(column)]
    if ambiguous:
        columns = columns.with_ambiguity(
            Message("It is not clear whether to read {names}.", names=format_names(ambiguous))
        )
    return _split_answer_pairs(columns.with_templates_filled())


def given_columns(tables: Sequence[Table], flag_value: str) -> Columns:
    """Reads `text=sentence,other=,target=3:ids`: a source for each part, or none."""
    assignments = _parse_assignments(flag_value)
    inferred, ambiguity = _likeliest_mapping(tables)
    if TABLE_KEY in assignments:
        table = _find_table(assignments.pop(TABLE_KEY), tables)
        inferred = replace(columns_of(table), is_one_of_several=True)
        ambiguity = ""
    if not assignments:
        return replace(inferred, ambiguity=ambiguity or inferred.ambiguity)
    specs = {part: re.sub(":(ids|text)$", "", spec) for part, spec in assignments.items()}
    columns = Columns(inferred.table, _find_header_naming(specs, inferred), is_given=True)
    from_flag = {part: parse_source(spec, columns.names) for part, spec in specs.items() if spec}
    layout = match_header([] if columns.header is None else columns.names)
    used = {source.column for source in from_flag.values()}
    from_header = {
        part: Source(column)
        for part, column in layout.indices.items()
        if part not in specs and column not in used
    }
    columns = replace(
        columns, sources=from_header | from_flag, is_one_of_several=inferred.is_one_of_several
    )
    if not columns.is_enough:
        return _guess_missing(replace(columns, is_given=False))
    target_name = columns.names[columns.sources["target"].column]
    has_id_name = bool(ID_SUFFIX.search(normalise_name(target_name)))
    are_ids = ":ids" in flag_value or (has_id_name and ":text" not in flag_value)
    return replace(columns, are_ids=are_ids, ambiguity=ambiguity).with_templates_filled()


def _parse_assignments(flag_value: str) -> dict[str, str]:
    """Splits `text=sentence,target=3` into its keys and their values."""
    assignments = {}
    for assignment in re.split(r",(?=\s*\w+\s*=)", flag_value):
        key, _, spec = assignment.partition("=")
        key = key.strip().lower()
        if key not in (*PARTS, TABLE_KEY):
            raise HeadscopeError(
                "--columns names {stray}. Use {names}, as in text=sentence,target=3.",
                stray=brief(key),
                names=", ".join((*PARTS, TABLE_KEY)),
            )
        assignments[key] = spec.strip()
    return assignments


def _find_table(name: str, tables: Sequence[Table]) -> Table:
    for table in tables:
        if table.name.strip().lower() == name.lower():
            return table
    names = format_names([table.name for table in tables])
    raise HeadscopeError("There is no table {name}, only {names}.", name=brief(name), names=names)


def _find_header(table: Table) -> int | None:
    """Returns the row that names the columns: one with known names, or one unlike the rest."""
    if table.has_names:
        return 0
    rows = [record.texts for record in table.records[:MAX_ROWS_ABOVE_HEADER]]
    for index, row in enumerate(rows):
        if is_header(row):
            return index
    usual_width = min(3, max(map(len, rows), default=0))  # a title is narrower
    first = next((index for index, row in enumerate(rows) if len(row) >= usual_width), None)
    if first is not None and _looks_like_header(rows[first], rows[first + 1 :]):
        return first
    return None


def _find_header_naming(specs: Mapping[str, str], inferred: Columns) -> int | None:
    """Returns the first row that has all the names that the user gave, or else the inferred one."""
    names = {normalise_name(name) for spec in specs.values() if (name := named_column(spec))}
    for index, record in enumerate(inferred.table.records[:MAX_ROWS_ABOVE_HEADER]):
        if names and names <= set(map(normalise_name, record.texts)):
            return index
    return inferred.header


def _looks_like_header(first_row: list[str], later_rows: list[list[str]]) -> bool:
    """Guesses whether a row is a header: by its words, or as its cells are unlike those below."""
    likely_names = [
        text for text in first_row if HEADER_WORDS & set(normalise_name(text).split("_"))
    ]
    if any(map(is_known_name, first_row)) or len(likely_names) > 1:
        return True
    for column, text in enumerate(first_row):
        below = [row[column] for row in later_rows if len(row) > column and row[column]]
        is_unlike_in_length = bool(below) and all(
            _is_phrase(cell) != _is_phrase(text) for cell in below
        )
        is_unlike_in_case = text.istitle() and len(below) > 1 and all(map(str.islower, below))
        if is_unlike_in_length or is_unlike_in_case:
            return True
    return False


def _is_phrase(text: str) -> bool:
    """Whether a text has more than one word."""
    return len(text.split()) > 1


def _infer_from_order(columns: Columns) -> Columns:
    """Maps a table with no header. It is clear if every row is two texts and one or two words."""
    width = len(columns.names)
    if width < 2:
        return columns
    rows = [row.texts for row in columns.rows if len(row.texts) > 1]
    word_counts = [[len(text.split()) for text in row] for row in rows[:SAMPLE_ROWS]]
    is_clear = all(
        text > 1 and other > 1 and max(answers, default=0) == 1
        for text, other, *answers in word_counts
    )
    if width in (3, 4) and is_clear:
        sources = {part: Source(column) for column, part in enumerate(PARTS[:width])}
        return replace(columns, sources=sources)
    return _guess_missing(
        columns.with_ambiguity(Message("It has no header that names its columns."))
    )


def _guess_missing(columns: Columns) -> Columns:
    """Completes the sources with a guess: the longest column is the text, a short one an answer."""
    if len(columns.names) < 2:
        return columns
    ambiguity = (
        Message("It is not clear which column has the answer, among {names}.")
        if "text" in columns.sources
        else Message("It is not clear which column has the text, among {names}.")
    )
    sources = dict(columns.sources)
    mean_lengths = _unused_column_lengths(columns)
    longest = max(mean_lengths.values(), default=0)
    long_columns = [column for column, length in mean_lengths.items() if length >= 0.6 * longest]
    if "text" not in sources:
        sources |= zip(("text", "other"), map(Source, long_columns), strict=False)
    used = {source.column for source in sources.values()}
    if "target" not in sources:
        answers = [Source(column) for column in mean_lengths if column not in used]
        if not answers and "other" in sources:
            answers = [sources.pop("other")]
        missing = [part for part in ("target", "against") if part not in sources]
        sources |= zip(missing, answers, strict=False)
    guess = replace(columns, sources=sources)
    guess = guess.with_ambiguity(ambiguity.filled(names=format_names(columns.names)))
    return _split_answer_pairs(guess.with_templates_filled()) if guess.is_enough else guess


def _unused_column_lengths(columns: Columns) -> dict[int, float]:
    """Returns the mean length of each unused column that may hold a part of a pair."""
    used = {source.column for source in columns.sources.values()}
    mean_lengths = {}
    for column, name in enumerate(columns.names):
        texts = columns.sample(column)
        numberings = ([str(first + row) for row in range(len(texts))] for first in (0, 1))
        is_row_number = texts in numberings  # true of an empty column too
        is_metadata = not isinstance(name, Message) and METADATA_NAME.fullmatch(
            normalise_name(name)
        )
        if column not in used and (
            columns.is_template(column) or not (is_row_number or is_metadata)
        ):
            mean_lengths[column] = fmean(map(len, texts))
    return mean_lengths


def _split_answer_pairs(columns: Columns) -> Columns:
    """Splits lists of two answers into a target and a rival, if there is no rival column.

    The two may be a right and a wrong answer, but that is only a guess, so the user is asked.
    """
    target = columns.sources["target"]
    if "against" in columns.sources:
        return columns
    if {len(quoted_list(text)) for text in columns.sample(target.column)} != {2}:
        return columns
    split = {"target": replace(target, member=0), "against": replace(target, member=1)}
    return replace(columns, sources={**columns.sources, **split}).with_ambiguity(
        Message(
            "Each row of {name} has two answers, which may be a right and a wrong one.",
            name=brief(columns.names[target.column]),
        )
    )
