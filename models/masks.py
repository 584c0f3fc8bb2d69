"""Masks as one frozen value. A mask is a site, and what it is set to. Imports no torch.

This module says which masks there are, and how they are written. `runs/masking.py` applies them.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

from headscope.language import Message, join_with_commas, join_with_semicolons, with_minus_sign
from headscope.models.core.config import Config
from headscope.models.core.scoring import Memory, Scoring
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.heads import Head, Link, mlp_name
from headscope.models.limits import MAX_TOKENS

MEMORY = "memory"  # its key in a dict of masks
MAX_NAMED_LINKS = 6  # a caption counts the links if there are more


class Mode(StrEnum):
    """What takes the place of a masked part."""

    ZERO = "zero"
    MEAN = "mean"  # its mean over the reference text
    RULE = "rule"  # a head's weights come from its rule, and it keeps its values


MaskValue: TypeAlias = Mode | float
"""A mode, or a number: the strength of a head or an MLP, or the weight that a link is held at."""

OFF = Mode.ZERO, Mode.MEAN, 0.0  # a head's weights then have no effect on its output
WrittenMasks: TypeAlias = Mapping[Any, str | float | tuple[int, int]]
"""Masks as a program gives them, such as {(3, 2): "zero", "mlp 3": 0.5, "memory": (1, 63)}."""


@dataclass(frozen=True)
class HeadSite:
    """The site of a mask on a head's output, or on that of every head of a layer."""

    layer: int
    head: int | None  # None is every head of the layer
    position: int | None = None  # None is every token


@dataclass(frozen=True)
class LinkSite:
    """The site of a mask on the attention from one query to one key."""

    layer: int
    head: int | None
    position: int  # of the query
    key: int


@dataclass(frozen=True)
class MlpSite:
    """The site of a mask on a layer's MLP, at one token or at all of them."""

    layer: int
    position: int | None = None


Site: TypeAlias = HeadSite | LinkSite | MlpSite
Mask: TypeAlias = tuple[Site, MaskValue]


@dataclass(frozen=True)
class Masks:
    """Every change that is made to a run. Where two sites overlap, the narrower one wins."""

    entries: frozenset[Mask] = frozenset()
    memory: Memory | None = None  # in every head, so it has no site

    @classmethod
    def of(cls, spec: WrittenMasks | None) -> "Masks":
        """Parses masks as a program gives them, and raises if they are malformed."""
        if not isinstance(spec, Mapping | None):
            raise HeadscopeError('masks must be a dict, such as {(3, 2): "zero"}.')
        written = dict(spec or {})
        memory = parse_memory(written.pop(MEMORY)) if MEMORY in written else None
        by_site = {_parse_site(key): value for key, value in written.items()}
        entries = frozenset((site, _parse_value(site, value)) for site, value in by_site.items())
        return cls(entries, memory)

    def written(self) -> WrittenMasks:
        """Returns the masks as the dict that `Masks.of` reads."""
        written: dict[Any, str | float | tuple[int, int]] = {
            _site_to_key(site): value.value if isinstance(value, Mode) else value
            for site, value in self
        }
        if self.memory:
            written[MEMORY] = self.memory.first, self.memory.last
        return written

    def __iter__(self) -> Iterator[Mask]:
        """Yields the masks layer by layer, and in a layer the wider sites first."""
        return iter(self._in_order)

    def __len__(self) -> int:
        return len(self.entries) + (1 if self.memory else 0)

    def __or__(self, other: "Masks") -> "Masks":
        """Merges two sets of masks. At a site that both have, the value in `other` wins."""
        if not self:
            return other
        merged = dict(self.entries) | dict(other.entries)
        return Masks(frozenset(merged.items()), other.memory or self.memory)

    def __repr__(self) -> str:
        return f"Masks.of({self.written()})"

    def __str__(self) -> str:
        """Lists the masks for a caption, as in “L0 H1, L4 H11 (off); L3 H2 (muted)”."""
        by_value: dict[MaskValue, list[str]] = {mode: [] for mode in Mode}
        n_links = sum(isinstance(site, LinkSite) for site, _ in self)
        for site, value in self:
            if n_links <= MAX_NAMED_LINKS or not isinstance(site, LinkSite):
                by_value.setdefault(value, []).append(_site_name(site))
        groups: list[str] = [
            Message(
                "{what} ({detail})",
                what=join_with_commas(names),
                detail=MODE_NAMES.get(value, value),
            )
            for value, names in by_value.items()
            if names
        ]
        if n_links > MAX_NAMED_LINKS:
            groups.append(Message("{links:,} links", links=n_links))
        if self.memory:
            groups.append(memory_name(self.memory))
        return join_with_semicolons(groups)

    # What the window shows of one head.

    @cached_property
    def heads(self) -> Mapping[Head, MaskValue]:
        """The heads that have a mask of their own at every token, in order."""
        return {
            (site.layer, site.head): value
            for site, value in self
            if isinstance(site, HeadSite) and site.head is not None and site.position is None
        }

    def with_heads(self, heads: Iterable[Head], mode: Mode) -> "Masks":
        return self | Masks(frozenset((HeadSite(*head), mode) for head in heads))

    def on(self, head: Head) -> list[Mask]:
        """Returns the masks that touch a head, the wider ones first."""
        layer, head_index = head
        return [
            (site, value)
            for site, value in self.in_layer(layer)
            if not isinstance(site, MlpSite) and site.head in (None, head_index)
        ]

    def summary(self, head: Head) -> str:
        """Returns a few words on a head's masks, as in “off” or “× 2, links”, or else ""."""
        whole_head = ""
        at_tokens = ""
        links = ""
        for site, value in self.on(head):
            if isinstance(site, LinkSite):
                links = Message("links")
            elif site.position is not None:
                at_tokens = Message("at tokens")
            elif isinstance(value, Mode):
                whole_head = MODE_NAMES[value]
            else:
                whole_head = with_minus_sign(f"× {value:g}")
        return join_with_commas(part for part in (whole_head, at_tokens, links) if part)

    def value_at(self, head: Head, position: int | None) -> MaskValue | None:
        """Returns a head's mask at a token or, for None, at the tokens with none of their own."""
        values = [
            value
            for site, value in self.on(head)
            if isinstance(site, HeadSite) and site.position in (None, position)
        ]
        return values[-1] if values else None

    def links_of(self, head: Head) -> dict[tuple[int, int], MaskValue]:
        """Returns what a head's masked links are set to, by their query and key."""
        return {
            (site.position, site.key): value
            for site, value in self.on(head)
            if isinstance(site, LinkSite)
        }

    def holds_row(self, head: Head, query: int) -> bool:
        """Whether a link mask fixes any of a query's attention weights, if only to 0."""
        return any(
            link_query == query and value is not Mode.MEAN
            for (link_query, _), value in self.links_of(head).items()
        )

    # What a run needs to know.

    def replaces(self, site: HeadSite | MlpSite) -> bool:
        """Whether a head or an MLP is set to a mode, and not only a strength, at every token."""
        wider = replace(site, head=None) if isinstance(site, HeadSite) else site
        values = [value for other, value in self.in_layer(site.layer) if other in (site, wider)]
        return bool(values) and isinstance(values[-1], Mode)

    def scoring(self, config: Config, layer: int) -> Scoring:
        """Returns how a layer scores under these masks, and so which keys it sees."""
        return config.scoring(layer).with_memory(self.memory)

    def in_layer(self, layer: int) -> list[Mask]:
        return self._by_layer.get(layer, [])

    def uses(self, mode: Mode) -> bool:
        return mode in self._values

    def without(self, modes: Iterable[Mode]) -> "Masks":
        excluded = set(modes)
        return self._only(lambda _, value: value not in excluded) if excluded else self

    def at_every_token(self) -> "Masks":
        """Returns only the masks that name no token, and so fit any text."""
        return self.before(0)

    def before(self, stop: int) -> "Masks":
        """Returns only the masks that fit a text cut at `stop`, however it then goes on."""
        return self._only(lambda site, _: site.position is None or site.position < stop)

    def checked(self, config: Config, n_tokens: int | None = None) -> "Masks":
        """Returns the masks, or raises for a site that the model or the text does not have.

        With `n_tokens`, a negative position counts from the end, and is made absolute.
        """
        by_site = {_validate_site(site, config, n_tokens): value for site, value in self}
        if self.memory and not config.causal:
            raise HeadscopeError("A memory needs the future hidden.")
        for site, value in by_site.items():
            is_weight = value not in (0.0, Mode.MEAN)  # cutting or muting a forgotten link is idle
            if isinstance(site, LinkSite) and config.causal:
                scoring = config.scoring(site.layer).with_memory(self.memory if is_weight else None)
                scoring.check_sees(site.position, site.key)
        return replace(self, entries=frozenset(by_site.items()))

    def _only(self, is_kept: Callable[[Site, MaskValue], bool]) -> "Masks":
        return replace(self, entries=frozenset(mask for mask in self.entries if is_kept(*mask)))

    @cached_property
    def _values(self) -> frozenset[MaskValue]:
        return frozenset(value for _, value in self.entries)

    @cached_property
    def _in_order(self) -> list[Mask]:
        def sort_key(mask: Mask) -> tuple[int, ...]:
            site, _ = mask
            indices = site.position, getattr(site, "head", None), getattr(site, "key", None)
            kind = (HeadSite, LinkSite, MlpSite).index(type(site))
            # None means all of them, and sorts first.
            return site.layer, kind, *(-1 if index is None else index for index in indices)

        return sorted(self.entries, key=sort_key)

    @cached_property
    def _by_layer(self) -> dict[int, list[Mask]]:
        by_layer: dict[int, list[Mask]] = {}
        for site, value in self:
            by_layer.setdefault(site.layer, []).append((site, value))
        return by_layer


NO_MASKS = Masks()


MODE_NAMES: dict[MaskValue, str] = {
    Mode.ZERO: Message("off"),
    Mode.MEAN: Message("muted"),
    Mode.RULE: Message("rule"),
}


def with_muted(masks: Masks, links: Iterable[Link]) -> Masks:
    """Adds masks under which links keep their weights, but pass on their heads' mean values."""
    return masks | Masks(frozenset((LinkSite(*link), Mode.MEAN) for link in links))


def parse_mode(name: object) -> Mode:
    if isinstance(name, str) and name in tuple(Mode):
        return Mode(name)
    raise HeadscopeError(
        "{name} is not a kind of mask. Use one of: {names}.",
        name=brief(name),
        names=", ".join(Mode),
    )


def parse_memory(value: object) -> Memory:
    match value:
        case [first, last] if is_integer(first) and is_integer(last) and first >= 0 and last >= 1:
            return Memory(min(int(first), MAX_TOKENS), min(int(last), MAX_TOKENS))
    raise HeadscopeError(
        "{value} is not a memory. Give how many first tokens it keeps, from 0, and how many last "
        "ones, from 1.",
        value=brief(value),
    )


def memory_name(memory: Memory) -> str:
    first, last = memory
    recent = Message("the last {count:,} tokens", count=last) if last > 1 else Message("one token")
    if not first:
        return Message("a memory of {recent}", recent=recent)
    if first == 1:
        return Message("a memory of {recent}, and the first", recent=recent)
    return Message("a memory of {recent}, and the first {count:,}", recent=recent, count=first)


def _parse_site(key: Any) -> Site:
    """Parses a key of a masks dict, such as (3, 2) or "mlp 3"."""
    if isinstance(key, Iterable) and not isinstance(key, str):
        parts = [int(part) if is_integer(part) else part for part in key]
    else:
        parts = [key]
    match parts:
        case [str(name)] | [str(name), int()] if mlp := re.fullmatch("mlp ([0-9]{1,6})", name):
            return MlpSite(int(mlp[1]), *parts[1:])
        case [int(), int() | None] | [int(), int() | None, int()]:
            return HeadSite(*parts)
        case [int(), int() | None, int(), int()]:
            return LinkSite(*parts)
    raise HeadscopeError(
        "{written} is not a head. Give a (layer, head) pair, such as (3, 2), with a position "
        'or a query and a key after them if you wish, or an MLP, such as "mlp 3".',
        written=brief(key),
    )


def _site_to_key(site: Site) -> object:
    match site:
        case MlpSite(layer, position):
            return mlp_name(layer) if position is None else (mlp_name(layer), position)
        case HeadSite(layer, head, position):
            return (layer, head) if position is None else (layer, head, position)
        case LinkSite(layer, head, query, key):
            return layer, head, query, key


def _site_name(site: Site) -> str:
    if isinstance(site, MlpSite):
        name = f"MLP {site.layer}"
    elif site.head is None:
        name = Message("layer {layer}", layer=site.layer)
    else:
        name = Message("L{layer} H{head}", layer=site.layer, head=site.head)
    if isinstance(site, LinkSite):
        return Message(
            "{name} from token {position} to {key}", name=name, position=site.position, key=site.key
        )
    if site.position is None:
        return name
    return Message("{name} at token {position}", name=name, position=site.position)


def _parse_value(site: Site, value: object) -> MaskValue:
    is_bool = isinstance(value, bool)
    if isinstance(value, Real) and not math.isfinite(value):
        raise HeadscopeError("A mask takes a finite number, not {value}.", value=value)
    number = float(value) if isinstance(value, Real) and not is_bool else None
    is_weight = number is not None and 0 <= number <= 1
    is_mean = isinstance(value, str) and value == Mode.MEAN
    if isinstance(site, LinkSite) and not (is_weight or is_mean):
        raise HeadscopeError(
            'A link takes a weight from 0 to 1, or "mean", not {value}.', value=brief(value)
        )
    parsed = parse_mode(value) if number is None else number
    if isinstance(site, MlpSite) and parsed is Mode.RULE:
        raise HeadscopeError('An MLP has no rule. Give it "zero", "mean" or a strength.')
    return parsed


def _validate_site(site: Site, config: Config, n_tokens: int | None) -> Site:
    if not isinstance(site, MlpSite):
        config.check_head((site.layer, site.head or 0))
    elif not (config.d_mlp and site.layer < config.n_layers):
        config.check_shows_blocks()
        raise HeadscopeError("This model has no MLP {layer}.", layer=site.layer)

    def absolute_position(position: int) -> int:
        allowed = range(config.n_ctx) if n_tokens is None else range(-n_tokens, n_tokens)
        if not allowed.start <= position < allowed.stop:
            raise HeadscopeError(
                "A mask names token {position}, which the text does not have.", position=position
            )
        return position if position >= 0 else position + allowed.stop

    if site.position is not None:
        site = replace(site, position=absolute_position(site.position))
    if isinstance(site, LinkSite):
        site = replace(site, key=absolute_position(site.key))
    return site
