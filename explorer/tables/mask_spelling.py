"""How the command line writes a mask: LAYERS.PART[@TOKENS[/KEYS]][:VALUE], as in 10.9:-1.

A memory is memory=LAST, or memory=FIRST+LAST.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document.disk import read_text
from headscope.explorer.document.mask_placing import place_masks
from headscope.explorer.document.masks import ALL, CUT, MLP, MUTE, MaskEntry, Part
from headscope.explorer.tables.mask_tables import table_entry
from headscope.explorer.tables.typed_numbers import read_number, read_table
from headscope.language import Message, capitalised
from headscope.models.core.config import Config
from headscope.models.core.scoring import Memory
from headscope.models.errors import HeadscopeError, brief
from headscope.models.masks import MaskValue, Mode, parse_memory
from headscope.models.tokenizers.base import Anchor, Tokens

_NUMBER = "[0-9]{1,6}"
_RANGE = rf"(?:{_NUMBER}(?:-{_NUMBER})?|last)"
_TOKENS = rf"{_RANGE}(?:,{_RANGE})*"
MASK_SYNTAX = re.compile(
    rf"({_NUMBER})(?:-({_NUMBER}))?"  # the layers
    rf"\.({_NUMBER}|{ALL}|{MLP})"  # the part
    rf"(?:@({_TOKENS})(?:/({_TOKENS}))?)?"  # the tokens and the keys
    r"(?::(?P<value>.*))?",
    re.IGNORECASE,
)
MEMORY_SYNTAX = re.compile(rf"memory *[=:] *(?:({_NUMBER}) *[+,] *)?({_NUMBER})", re.IGNORECASE)
LINK_VALUES: dict[str, MaskValue] = {"cut": CUT, "zero": CUT, "mute": MUTE, "mean": MUTE}


class SpelledMask(NamedTuple):
    """A mask from the command line. Its tokens are only positions until the text is tokenized."""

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
        first_layer, last_layer = entry.layers
        head_index = entry.part if isinstance(entry.part, int) else 0
        try:
            config.check_head((last_layer, head_index))
            if self.table and isinstance(entry.part, int):
                table = read_table(read_text(self.table).text)
                entry = table_entry(table, (first_layer, entry.part), tokens, config)
            keys = entry.keys or _parse_anchors(self.keys, tokens)
            entry = replace(entry, tokens=_parse_anchors(self.tokens, tokens), keys=keys)
            if misfit := place_masks((entry,), config, tokens).problems.get(entry):
                raise HeadscopeError(capitalised(Message("{sentence}.", sentence=misfit)))
        except HeadscopeError as error:
            raise HeadscopeError(
                "--mask {typed} cannot be used. {reason}", typed=brief(self.typed), reason=error
            ) from None
        return entry


def parse_mask(text: str) -> SpelledMask | Memory:
    if match := MEMORY_SYNTAX.fullmatch(text.strip()):
        return parse_memory([int(count) for count in match.groups("0")])
    if not (match := MASK_SYNTAX.fullmatch(text.strip())):
        raise HeadscopeError(
            "{typed} is not a mask. Write layer.head, such as 3.2, 10.9:-1, 3.mlp:mean, 0.7@2 "
            "(at a token), 0.7@2/1:mute (a link), 8-10.all@last/2-5 (a knockout) or memory=1+63.",
            typed=brief(text),
        )
    first_layer, last_layer, part_name, tokens, keys, value_text = match.groups("")
    part = _parse_part(part_name)
    entry = MaskEntry((int(first_layer), int(last_layer or first_layer)), part)
    if match["value"] is None:
        value_text = "zero"
    if not value_text.lower().startswith("table="):
        value = _parse_value(value_text, is_link_mask=bool(keys))
        return SpelledMask(text, replace(entry, value=value), tokens, keys, None)
    if keys or last_layer or not isinstance(part, int):
        raise HeadscopeError("A table of weights is for one head, as in 3.2:table=weights.csv.")
    _, _, path = value_text.partition("=")
    return SpelledMask(text, entry, tokens, "", Path(path))


def _parse_part(name: str) -> Part:
    if name.isdigit():
        return int(name)
    return MLP if name.lower() == MLP else ALL


def _parse_value(text: str, *, is_link_mask: bool) -> MaskValue:
    word = text.strip().lower()
    named_values = LINK_VALUES if is_link_mask else {mode.value: mode for mode in Mode}
    if word in named_values:
        return named_values[word]
    if not word or word[0].isalpha():
        raise HeadscopeError(
            "{written} is not a kind of mask. Give a finite number, or one of: {names}.",
            written=brief(text),
            names=", ".join(named_values),
        )
    return read_number(word)


def _parse_anchors(text: str, tokens: Tokens) -> tuple[Anchor, ...]:
    """Returns the anchors of a list of positions and ranges, such as `2,4-last`."""
    positions: set[int] = set()
    for span in filter(None, text.lower().split(",")):
        ends = [tokens.position(-1 if end == "last" else int(end)) for end in span.split("-")]
        positions.update(range(min(ends), max(ends) + 1))
    return tuple(map(tokens.anchor, sorted(positions)))
