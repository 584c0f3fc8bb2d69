"""Where one part of a pair comes from in a row, and how `--columns` writes that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headscope.explorer.tables.layouts import normalise_name
from headscope.explorer.tables.table import EMPTY_CELL, Cell
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief
from headscope.models.tokenizers.answer_syntax import quoted_list

PLACEHOLDER = re.compile(r"\{\w*\}|\[X\]")  # in a template, where its subject goes
TEMPLATE_SPEC = re.compile(r"([^{}]*)\{([^{}]+)\}([^{}]*)")
MEMBER_SPEC = re.compile(r"(.+)\[([0-9]{1,4})\]")
NEEDS_NO_ESCAPE = re.compile(r"[\w .-]+")  # in any shell's double quotes, and in our own syntax


@dataclass(frozen=True)
class Source:
    """Where a part of a pair is read: a column, an item of its lists, or a filled-in template."""

    column: int
    member: int | None = None  # the index into the list in each cell
    subject: int | None = None  # the column that fills the {} of this one
    around: tuple[str, str] = ("", "")  # the user's own template, before and after the cell

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.subject is None else (self.column, self.subject)

    def read_cell(self, cells: Sequence[Cell]) -> Cell:
        """Returns the cell that this gives for one row."""
        cell = cells[self.column] if self.column < len(cells) else EMPTY_CELL
        if not cell.text:
            return cell
        if self.member is not None:
            members = quoted_list(cell.text) or [cell.text]
            if self.member < len(members):
                return Cell(members[self.member], is_quoted=True)
            return EMPTY_CELL
        if self.subject is not None and PLACEHOLDER.search(cell.text):
            placeholders = set(PLACEHOLDER.findall(cell.text))
            subject = Source(self.subject).read_cell(cells)
            if len(placeholders) > 1:
                return Cell("", problem=Message("a template with several blanks"))
            if not subject.text:
                return subject
            return cell._replace(text=cell.text.replace(placeholders.pop(), subject.text))
        before, after = self.around
        return cell._replace(text=before + cell.text + after)

    def written(self, names: Sequence[str]) -> str:
        """Returns how `--columns` writes this. `parse_source` reads it back."""
        name = _name_or_number(self.column, names)
        if self.member is not None:
            return f"{name}[{self.member}]"
        if self.subject is not None:
            return f"{name}{{{_name_or_number(self.subject, names)}}}"
        before, after = self.around
        return f"{before}{{{name}}}{after}" if before or after else name


def parse_source(spec: str, names: Sequence[str]) -> Source:
    """Reads `gold` or `3`, `answers[0]`, `prompt{subject}` or `The capital of {country} is`."""
    if template := TEMPLATE_SPEC.fullmatch(spec):
        before, inner, after = template.groups()
        column = _find_column(before, names)
        if column is not None and not after and not before.endswith(" "):
            return Source(column, subject=_require_column(inner, names))
        return Source(_require_column(inner, names), around=(before, after))
    if member := MEMBER_SPEC.fullmatch(spec):
        return Source(_require_column(member[1], names), member=int(member[2]))
    return Source(_require_column(spec, names))


def named_column(spec: str) -> str:
    """Returns the name that a header must have for `parse_source`, or "" if it takes a number."""
    if template := TEMPLATE_SPEC.fullmatch(spec):
        spec = template[2]
    elif member := MEMBER_SPEC.fullmatch(spec):
        spec = member[1]
    return "" if spec.strip().isdigit() else spec


def format_names(names: Sequence[str]) -> str:
    """Returns the first 40 names, quoted, for a message."""
    text = ", ".join(brief(name, 100) for name in names[:40])
    return f"{text} …" if len(names) > 40 else text


def _name_or_number(column: int, names: Sequence[str]) -> str:
    """Returns a column's name if that is unique and easy to type, or else its number."""
    name = names[column]
    is_unique = [normalise_name(other) for other in names].count(normalise_name(name)) == 1
    is_generated = isinstance(name, Message)  # such as “column 2”
    if is_unique and not is_generated and NEEDS_NO_ESCAPE.fullmatch(name) and not name.isdigit():
        return name
    return str(column + 1)


def _find_column(name: str, names: Sequence[str]) -> int | None:
    """Finds a column by its number from 1, or else by its name.

    The number wins even where the header is 0, 1, 2.
    """
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if name.strip() in numbers:
        return numbers.index(name.strip())
    wanted = normalise_name(name)
    normalised = [normalise_name(other) for other in names]
    return normalised.index(wanted) if wanted and wanted in normalised else None


def _require_column(name: str, names: Sequence[str]) -> int:
    if (column := _find_column(name, names)) is None:
        raise HeadscopeError(
            "There is no column {name}, only {names}.",
            name=brief(name, 100),
            names=format_names(names),
        )
    return column
