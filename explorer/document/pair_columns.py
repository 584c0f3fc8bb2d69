"""Which column of a table holds which part of a pair: by the names in use, or as the user says."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headscope.explorer.document.tables import ABOVE_HEADER, LINE, Table
from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief

PARTS = ("text", "other", "target", "against")
# Ours come first, then the window's, and then those of public sets. An earlier name wins.
NAMES = {
    "text": (
        "text text_a clean clean_prefix clean_prompt clean_text clean_input one_prefix_prefix "
        "two_prefix_prefix_good prompt base prefix input context 句子 文本"
    ),
    "other": (
        "other text_b corrupted corrupt patch_prefix corrupted_prompt corrupt_prompt "
        "corrupted_prefix corrupted_text corrupt_text corrupted_input two_prefix_prefix_bad "
        "counterfactual src 对照"
    ),
    "target": (
        "target answer answers clean_answer correct correct_answer one_prefix_word_good "
        "two_prefix_word target_true base_label completion label 答案"
    ),
    "against": (
        "against rival wrong_answer wrong_answers wrong incorrect incorrect_answer patch_answer "
        "corrupted_answer corrupt_answer one_prefix_word_bad target_false src_label foil "
        "distractor corrupted_label 错误 错误答案"
    ),
}
IN_NAMES = {"sentence", "prompt", "id", "good", "bad"}  # three cells with these make a header
IDS = re.compile(r"_(token_)?(idx|ids?)$")
HOW = Message(
    "Say which is which with --columns, as in text=sentence,target=3, or target=gold:ids."
)


class UnclearError(HeadscopeError):
    """Raised when only the user can say what a table's columns hold."""


class Columns(NamedTuple):
    """Where a table's parts are."""

    header: int | None  # the index of the record that names the columns
    places: Mapping[str, int]  # of the parts that it has
    are_ids: bool = False  # the answers are token ids
    is_given: bool = False  # the user has said so

    @property
    def is_enough(self) -> bool:
        return {"text", "target"} <= self.places.keys()


def plain(name: str) -> str:
    """Returns a name without its letter case and punctuation: “Text A” is text_a."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def is_header(texts: list[str]) -> bool:
    return len(_by_name(texts)[0]) >= 2


def names_in(table: Table, header: int | None) -> list[str]:
    """Returns a name for each column: its own, or else its number."""
    own = [] if header is None else [cell.text.strip() for cell in table.records[header].cells]
    below = max(
        (len(each.texts) for each in table.records[header or 0 :][:ABOVE_HEADER]), default=0
    )
    # In delimited text, a cell beyond the header's comes from a stray delimiter.
    width = min(len(own), below) if own and table.unit is LINE else below
    return [
        name or Message("column {number}", number=n)
        for n, name in enumerate([*own, *[""] * width][:width], 1)
    ]


def find_columns(table: Table) -> Columns:
    """Returns what can be told of the columns, which may not be enough."""
    rows = [each.texts for each in table.records[:ABOVE_HEADER]]
    known = (n for n, row in enumerate(rows) if is_header(row))
    header = 0 if table.is_named else next(known, None)
    if header is None:
        first = next((n for n, row in enumerate(rows) if len(row) >= _usual_width(rows)), 0)
        if not rows or _are_pairs(rows[first:]):
            return Columns(None, dict(zip(PARTS, range(4), strict=True)))
        header = first if _are_names(rows[first:]) else None
    return Columns(header, *_by_name([] if header is None else rows[header]))


def given_columns(table: Table, written: str) -> Columns:
    """Reads `text=sentence,other=,target=3:ids`: a part's column by name or number, or none."""
    wanted = [[x.strip() for x in each.partition("=")[::2]] for each in written.split(",")]
    if strays := [part for part, _ in wanted if part.lower() not in PARTS]:
        raise HeadscopeError(
            Message(
                "--columns names {stray}. Use {names}. {how}",
                stray=brief(strays[0]),
                names=", ".join(PARTS),
                how=HOW,
            )
        )
    chosen = {part.lower(): re.sub(":(ids|text)$", "", name) for part, name in wanted}
    found, named = find_columns(table), {plain(x) for x in chosen.values() if x and not x.isdigit()}
    rows = ({*map(plain, each.texts)} for each in table.records[:ABOVE_HEADER])
    header = next((n for n, row in enumerate(rows) if named and named <= row), found.header)
    names = names_in(table, header)
    numbers = [str(n + 1) for n in range(len(names))]
    if {*chosen.values()} <= {*numbers, ""}:  # even where the header is 0, 1, 2
        taken = {part: numbers.index(name) for part, name in chosen.items() if name}
    else:
        taken = {part: _place(name, names) for part, name in chosen.items() if name}
    known = {} if found.header is None else found.places  # guesses by order do not mix with these
    places = {x: n for x, n in known.items() if x not in chosen and n not in taken.values()} | taken
    is_named_ids = "target" in places and IDS.search(plain(names[places["target"]]))
    are_ids = ":ids" in written or (bool(is_named_ids) and ":text" not in written)
    return Columns(header, places, are_ids, is_given=True)


def unclear(table: Table, columns: Columns) -> HeadscopeError:
    names = names_in(table, columns.header)
    if len(names) < 2:
        return HeadscopeError(
            Message("There are no pairs in that. Give a text and its answer in each row.")
        )
    if "text" not in columns.places:
        return UnclearError(
            Message(
                "It is not clear which column has the text, among {names}.", names=listed(names)
            )
        )
    return UnclearError(
        Message("It is not clear which column has the answer, among {names}.", names=listed(names))
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(brief(name, 30) for name in names[:12]) + " …" * (len(names) > 12)


def _place(name: str, names: list[str]) -> int:
    if plain(name) in (own := [*map(plain, names)]):
        return own.index(plain(name))
    if name in [str(n + 1) for n in range(len(names))]:
        return int(name) - 1
    raise HeadscopeError(
        Message("There is no column {name}, only {names}.", name=brief(name), names=listed(names))
    )


def _by_name(texts: list[str]) -> tuple[dict[str, int], bool]:
    """Returns the places of the parts that a row names, and whether its answers are ids."""
    names = [plain(text[:100]) for text in texts]

    def find(part: str, *, as_ids: bool = False) -> dict[str, int]:
        own = [IDS.sub("", x) if bool(IDS.search(x)) == as_ids else "" for x in names]
        return next(({part: own.index(x)} for x in NAMES[part].split() if x in own), {})

    places = find("text") | find("other")
    for are_ids in (False, True):
        if target := find("target", as_ids=are_ids):
            return places | target | find("against", as_ids=are_ids), are_ids
    # Some sets name an answer for what it is, and its rival alike: country, corrupted_country.
    twins = [
        x for x in names if f"corrupted_{x}" in names and names.index(x) not in places.values()
    ]
    twins = [x for x in twins if IDS.search(x)] or twins
    if len(twins) != 1:
        return places | find("against"), False
    answers = {"target": names.index(twins[0]), "against": names.index(f"corrupted_{twins[0]}")}
    return places | answers, bool(IDS.search(twins[0]))


def _usual_width(rows: list[list[str]]) -> int:
    """Returns how many cells a row needs to be part of the table, and no title above it."""
    return min(3, max(map(len, rows), default=0))


def _are_names(rows: list[list[str]]) -> bool:
    """Whether the first row is unlike those below it, as a header is."""
    first, *rest = ([len(text.split()) for text in row] for row in rows)
    if any(plain(text) in names.split() for text in rows[0] for names in NAMES.values()):
        return True
    if sum(bool(IN_NAMES & {*plain(text).split("_")}) for text in rows[0]) > 2:
        return True
    if rows[0] == [str(n) for n in range(len(rows[0]))]:  # as pandas writes it
        return True
    below = [[row[n] for row in rest if len(row) > n and row[n]] for n in range(len(first))]
    columns = [(n, own, its) for n, (own, its) in enumerate(zip(first, below, strict=True)) if its]
    is_over_sentences = any(own == 1 < min(its) for _, own, its in columns)
    return is_over_sentences or any(own > 1 == max(its) for n, own, its in columns if n != 1)


def _are_pairs(rows: list[list[str]]) -> bool:
    """Whether rows with no header look like two texts and then one or two single words."""
    fitting = [row for row in rows if len(row) in (3, 4)]
    single = [row for row in fitting if all(len(x.split()) < 2 for x in row[2:])]
    is_numbered = len(fitting) > 1 and all(row[0].isdigit() for row in fitting)
    is_uneven = all(len(row[0].split()) > 2 > len(row[1].split()) for row in fitting)
    return 2 * len(single) > len(fitting) and not (_are_names(rows) or is_numbered or is_uneven)
