"""How the command line writes a mask: LAYERS.PART[@TOKENS[/KEYS]][:VALUE], as in 10.9:-1."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document.disk import read_text
from headscope.explorer.document.mask_placing import place
from headscope.explorer.document.masks import ALL, CUT, MLP, MUTE, MaskEntry, Part
from headscope.explorer.tables.mask_tables import table_entry
from headscope.explorer.tables.typed_numbers import read_number, read_table
from headscope.language import Message, capitalised
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError, brief
from headscope.models.masks import MaskValue, Mode
from headscope.models.tokenizers.base import Anchor, Tokens

_N = "[0-9]{1,6}"
_SOME = rf"(?:{_N}(?:-{_N})?|last)"
_TOKENS = rf"{_SOME}(?:,{_SOME})*"
SPELLING = re.compile(
    rf"({_N})(?:-({_N}))?\.({_N}|{ALL}|{MLP})(?:@({_TOKENS})(?:/({_TOKENS}))?)?(?::(.*))?",
    re.IGNORECASE,
)
LINK_VALUES: dict[str, MaskValue] = {"cut": CUT, "zero": CUT, "mute": MUTE}


class SpelledMask(NamedTuple):
    """A mask from the command line. Its tokens are numbers until a model has split the text."""

    typed: str
    entry: MaskEntry  # without its tokens
    tokens: str
    keys: str
    table: Path | None

    @property
    def needs_tokens(self) -> bool:
        return bool(self.tokens or self.table)

    def placed_on(self, tokens: Tokens, config: Config) -> MaskEntry:
        """Returns the whole entry, or raises if the model or the text lacks its site."""
        entry = self.entry
        (layer, _) = self.entry.layers
        try:
            config.check_head((entry.layers[1], entry.part if isinstance(entry.part, int) else 0))
            if self.table and isinstance(entry.part, int):
                rows = read_table(read_text(self.table).text)
                entry = table_entry(rows, (layer, entry.part), tokens, config)
            keys = entry.keys or _anchors(self.keys, tokens)
            entry = replace(entry, tokens=_anchors(self.tokens, tokens), keys=keys)
            if misfit := place((entry,), config, tokens).misfits.get(entry):
                raise HeadscopeError(capitalised(Message("{sentence}.", sentence=misfit)))
        except HeadscopeError as error:
            raise HeadscopeError(
                "--mask {typed} cannot be used. {reason}", typed=brief(self.typed), reason=error
            ) from None
        return entry


def parse_mask(typed: str) -> SpelledMask:
    if not (match := SPELLING.fullmatch(typed.strip())):
        raise HeadscopeError(
            "{typed} is not a mask. Write layer.head, such as 3.2, 10.9:-1, 3.mlp:mean, 0.7@2 "
            "(at a token), 0.7@2/1:mute (a link) or 8-10.all@last/2-5 (a knockout).",
            typed=brief(typed),
        )
    first, last, name, tokens, keys, written = match.groups("")
    part: Part = int(name) if name.isdigit() else MLP if name.lower() == MLP else ALL
    entry = MaskEntry((int(first), int(last or first)), part)
    if not written.lower().startswith("table="):
        value = _value("zero" if match[6] is None else written, is_of_links=bool(keys))
        return SpelledMask(typed, replace(entry, value=value), tokens, keys, None)
    if keys or last or not isinstance(part, int):
        raise HeadscopeError("A table of weights is for one head, as in 3.2:table=weights.csv.")
    return SpelledMask(typed, entry, tokens, "", Path(written.partition("=")[2]))


def _value(written: str, *, is_of_links: bool) -> MaskValue:
    word = written.strip().lower()
    named = LINK_VALUES | {"mean": MUTE} if is_of_links else {x.value: x for x in Mode}
    if word in named:
        return named[word]
    if word[:1].isalpha() or not word:
        raise HeadscopeError(
            "{written} is not a kind of mask. Give a finite number, or one of: {names}.",
            written=brief(written),
            names=", ".join(named),
        )
    return read_number(word)


def _anchors(written: str, tokens: Tokens) -> tuple[Anchor, ...]:
    positions: set[int] = set()
    for span in filter(None, written.lower().split(",")):
        ends = [tokens.position(-1 if x == "last" else int(x)) for x in span.split("-")]
        positions.update(range(min(ends), max(ends) + 1))
    return tuple(map(tokens.anchor, sorted(positions)))
