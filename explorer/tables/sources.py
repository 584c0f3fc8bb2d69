"""Where one part of a pair comes from in a row, and how `--columns` writes that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headscope.explorer.tables.layouts import plain
from headscope.explorer.tables.table import EMPTY, Cell
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief
from headscope.models.tokenizers.spacing import quoted_list

BLANK = re.compile(r"\{\w*\}|\[X\]")  # in a template, where its subject goes
NEEDS_NO_ESCAPE = re.compile(r"[\w .-]+")  # in any shell's double quotes, and in our own spelling


@dataclass(frozen=True)
class Source:
    """A column, one member of the lists in it, or a template that is filled in."""

    column: int
    member: int | None = None  # from 0
    subject: int | None = None  # the column that fills the {} of this one
    around: tuple[str, str] = ("", "")  # the user's own template, before and after the cell

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.subject is None else (self.column, self.subject)

    def cell_in(self, cells: Sequence[Cell]) -> Cell:
        cell = cells[self.column] if self.column < len(cells) else EMPTY
        if not cell.text:
            return cell
        if self.member is not None:
            members = quoted_list(cell.text) or [cell.text]
            return Cell(members[self.member], quoted=True) if self.member < len(members) else EMPTY
        if self.subject is not None and (blanks := set(BLANK.findall(cell.text))):
            subject = Source(self.subject).cell_in(cells)
            if len(blanks) > 1:
                return Cell("", fault=Message("a template with several blanks"))
            if not subject.text:
                return subject
            return cell._replace(text=cell.text.replace(blanks.pop(), subject.text))
        before, after = self.around
        return cell._replace(text=before + cell.text + after)

    def written(self, names: Sequence[str]) -> str:
        """Returns its spelling for `--columns`, which `parse_source` reads."""
        name = _typeable(self.column, names)
        if self.member is not None:
            return f"{name}[{self.member}]"
        if self.subject is not None:
            return f"{name}{{{_typeable(self.subject, names)}}}"
        before, after = self.around
        return f"{before}{{{name}}}{after}" if before or after else name


def parse_source(written: str, names: Sequence[str]) -> Source:
    """Reads `gold` or `3`, `answers[0]`, `prompt{subject}` or `The capital of {country} is`."""
    if template := re.fullmatch(r"([^{}]*)\{([^{}]+)\}([^{}]*)", written):
        before, inner, after = template.groups()
        column = _find(before, names)
        if column is not None and not after and not before.endswith(" "):
            return Source(column, subject=_column(inner, names))
        return Source(_column(inner, names), around=(before, after))
    if member := re.fullmatch(r"(.+)\[([0-9]{1,4})\]", written):
        return Source(_column(member[1], names), member=int(member[2]))
    return Source(_column(written, names))


def listed_names(names: Sequence[str]) -> str:
    shown = ", ".join(brief(name, 100) for name in names[:40])
    return f"{shown} …" if len(names) > 40 else shown


def _typeable(column: int, names: Sequence[str]) -> str:
    """Returns a column's name if that names it alone and is easy to type, or else its number."""
    name = names[column]
    is_alone = [plain(each) for each in names].count(plain(name)) == 1
    is_own = not isinstance(name, Message)  # and no “column 2”
    if is_alone and is_own and NEEDS_NO_ESCAPE.fullmatch(name) and not name.isdigit():
        return name
    return str(column + 1)


def _find(name: str, names: Sequence[str]) -> int | None:
    """Returns the column of this number, even where the header is 0, 1, 2, or else of this name."""
    numbers = [str(n + 1) for n in range(len(names))]
    if name.strip() in numbers:
        return numbers.index(name.strip())
    own = [plain(each) for each in names]
    return own.index(plain(name)) if plain(name) and plain(name) in own else None


def _column(name: str, names: Sequence[str]) -> int:
    if (column := _find(name, names)) is None:
        raise HeadscopeError(
            "There is no column {name}, only {names}.",
            name=brief(name, 100),
            names=listed_names(names),
        )
    return column
