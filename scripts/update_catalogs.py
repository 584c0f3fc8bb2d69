"""Keeps the translations' catalogs in step with the source.

    .venv/bin/python scripts/update_catalogs.py

It adds each new sentence to the catalogs, untranslated, and drops those that are no longer used.
"""

import ast
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

from headscope.language.catalog import LANGUAGES

ROOT = Path(__file__).parents[1]
MARKERS = (
    "tr",
    "Message",
    "HeadscopeError",
    "CodeError",
    "OtherPathError",
    "UnsupportedError",
    "ChangedOnDiskError",
    "UnclearError",
)


def catalog_paths() -> list[Path]:
    return [ROOT / "language" / f"{code}.po" for code in LANGUAGES if code != "en"]


def read_catalog(path: Path) -> Catalog:
    with path.open("rb") as file:
        return read_po(file)


def templates() -> Iterator[tuple[str, str]]:
    """Yields each sentence that the source marks for translation, with the file that has it."""
    for package in ("explorer", "language", "models", "widgets"):
        for path in sorted((ROOT / package).rglob("*.py")):
            calls = (x for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, ast.Call))
            for call in sorted(calls, key=lambda x: (x.lineno, x.col_offset)):
                match call:
                    case ast.Call(ast.Name(name), [ast.Constant(str(text))]) if name in MARKERS:
                        yield text, path.relative_to(ROOT).as_posix()


def placeholders(template: str) -> set[tuple[str, str]]:
    """Returns the name and the format of each placeholder."""
    fields = Formatter().parse(template)
    return {(name, spec or "") for _, name, spec, _ in fields if name is not None}


def update(path: Path) -> int:
    """Rewrites a catalog, and returns how many of its sentences have no translation."""
    catalog = read_catalog(path)
    known = {entry.id: entry.string for entry in catalog if entry.id}
    for template in known:
        catalog.delete(template)
    for template, file in templates():
        catalog.add(template, known.get(template, ""), [(file, 0)]).flags.clear()
    with path.open("wb") as written:
        write_po(written, catalog, width=0, include_lineno=False)
    return sum(not entry.string for entry in catalog)


if __name__ == "__main__":
    for each in catalog_paths():
        print(f"{each.name}: {update(each)} sentences have no translation.")
