"""Masks as one frozen value. A mask is a site, and what it is set to. Imports no torch.

This module says which masks there are, and how they are written. `runs/masking.py` applies them.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

from headscope.language import Message, with_commas, with_semicolons
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.heads import Head, head_name, mlp_name

NAMED_LINKS = 6  # a caption counts the links if there are more


class Mode(StrEnum):
    """What takes the place of a masked part."""

    ZERO = "zero"
    MEAN = "mean"  # its mean over the reference text
    RULE = "rule"  # a head's weights come from its rule, and it keeps its values


MaskValue: TypeAlias = Mode | float
"""A mode, or a number: the strength of a head or an MLP, or the weight that a link is held at."""

OFF = Mode.ZERO, Mode.MEAN, 0.0  # under these, a head's weights have no effect on what it writes
WrittenMasks: TypeAlias = Mapping[Any, str | float]
"""Masks as a program gives them, such as {(3, 2): "zero", "mlp 3": 0.5}."""


@dataclass(frozen=True)
class HeadSite:
    """The place of a mask on a head's output, or on that of every head of a layer."""

    layer: int
    head: int | None  # None is every head of the layer
    position: int | None = None  # None is every token


@dataclass(frozen=True)
class LinkSite:
    """The place of a mask on the attention from one query to one key."""

    layer: int
    head: int | None
    position: int  # of the query
    key: int


@dataclass(frozen=True)
class MlpSite:
    """The place of a mask on a layer's MLP, at one token or at all of them."""

    layer: int
    position: int | None = None


Site: TypeAlias = HeadSite | LinkSite | MlpSite
Mask: TypeAlias = tuple[Site, MaskValue]


@dataclass(frozen=True)
class Masks:
    """Every change that is made to a run. Where two sites overlap, the narrower one wins."""

    entries: frozenset[Mask] = frozenset()

    @classmethod
    def of(cls, written: WrittenMasks | None) -> "Masks":
        if not isinstance(written, Mapping | None):
            raise HeadscopeError('masks must be a dict, such as {(3, 2): "zero"}.')
        sites = {_read_site(site): value for site, value in (written or {}).items()}
        return cls(frozenset((site, _read_value(site, x)) for site, x in sites.items()))

    def written(self) -> dict[Any, str | float]:
        """Returns the masks as the dict that `Masks.of` reads."""
        return {_written(site): x.value if isinstance(x, Mode) else x for site, x in self}

    def __iter__(self) -> Iterator[Mask]:
        """Yields the masks layer by layer, and in a layer the wider sites first."""
        return iter(self._in_order)

    def __len__(self) -> int:
        return len(self.entries)

    def __or__(self, other: "Masks") -> "Masks":
        """Merges two sets of masks. At a site that both have, the value in `other` wins."""
        if not self:
            return other
        return Masks(frozenset((dict(self.entries) | dict(other.entries)).items()))

    def __repr__(self) -> str:
        return f"Masks.of({self.written()})"

    def __str__(self) -> str:
        """Lists the masks for a caption, as in “0.1, 4.11 (zero); 3.2 (mean)”."""
        by_value: dict[MaskValue, list[str]] = {mode: [] for mode in Mode}
        links = sum(isinstance(site, LinkSite) for site, _ in self)
        for site, value in self:
            if links <= NAMED_LINKS or not isinstance(site, LinkSite):
                by_value.setdefault(value, []).append(_name(site))
        named = [
            Message("{what} ({detail})", what=with_commas(names), detail=MODE_NAMES.get(x, x))
            for x, names in by_value.items()
            if names
        ]
        return with_semicolons(
            named + [Message("{links:,} links", links=links)] * (links > NAMED_LINKS)
        )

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
        return [
            (site, value)
            for site, value in self.in_layer(head[0])
            if not isinstance(site, MlpSite) and site.head in (None, head[1])
        ]

    def summary(self, head: Head) -> str:
        """Returns a few words on a head's masks, as in “zero” or “× 2, links”, or else ""."""
        parts: dict[int, str] = {}
        for site, value in self.on(head):
            if isinstance(site, LinkSite):
                parts[2] = Message("links")
            elif site.position is None:
                parts[0] = (
                    MODE_NAMES[value]
                    if isinstance(value, Mode)
                    else f"× {value:g}".replace("-", "−")
                )
            else:
                parts[1] = Message("at tokens")
        return with_commas(parts[n] for n in sorted(parts))

    def value_at(self, head: Head, position: int | None) -> MaskValue | None:
        """Returns what a head is set to at a token or, with None, wherever it is not narrowed."""
        found = [
            value
            for site, value in self.on(head)
            if isinstance(site, HeadSite) and site.position in (None, position)
        ]
        return found[-1] if found else None

    def links_of(self, head: Head) -> dict[tuple[int, int], MaskValue]:
        """Returns what a head's masked links are set to, by their query and key."""
        return {(x.position, x.key): value for x, value in self.on(head) if isinstance(x, LinkSite)}

    def holds_row(self, head: Head, query: int) -> bool:
        """Whether a held or cut link sets some of a query's weights."""
        held = self.links_of(head).items()
        return any(at == query and value is not Mode.MEAN for (at, _), value in held)

    # What a run needs to know.

    def replaces(self, site: HeadSite | MlpSite) -> bool:
        """Whether a head or an MLP is set to a mode, and not only a strength, at every token."""
        wider = replace(site, head=None) if isinstance(site, HeadSite) else site
        values = [value for own, value in self.in_layer(site.layer) if own in (site, wider)]
        return bool(values) and isinstance(values[-1], Mode)

    def in_layer(self, layer: int) -> list[Mask]:
        return self._by_layer.get(layer, [])

    def uses(self, mode: Mode) -> bool:
        return mode in self._values

    def without(self, modes: Iterable[Mode]) -> "Masks":
        left_out = set(modes)
        if not left_out:
            return self
        return Masks(frozenset(mask for mask in self.entries if mask[1] not in left_out))

    def at_every_token(self) -> "Masks":
        """Returns only the masks that name no token, and so fit any text."""
        return Masks(frozenset(mask for mask in self.entries if mask[0].position is None))

    def checked(self, config: Config, tokens: int | None = None) -> "Masks":
        """Returns the masks, or raises for a missing site. With `tokens`, positions may be < 0."""
        return Masks(frozenset({_checked(site, config, tokens): x for site, x in self}.items()))

    @cached_property
    def _values(self) -> frozenset[MaskValue]:
        return frozenset(value for _, value in self.entries)

    @cached_property
    def _in_order(self) -> list[Mask]:
        def place(mask: Mask) -> tuple[int, ...]:
            site = mask[0]
            numbers = site.position, getattr(site, "head", None), getattr(site, "key", None)
            kind = (HeadSite, LinkSite, MlpSite).index(type(site))
            return site.layer, kind, *(-1 if each is None else each for each in numbers)

        return sorted(self.entries, key=place)

    @cached_property
    def _by_layer(self) -> dict[int, list[Mask]]:
        by_layer: dict[int, list[Mask]] = {}
        for mask in self:
            by_layer.setdefault(mask[0].layer, []).append(mask)
        return by_layer


NO_MASKS = Masks()


MODE_NAMES: dict[MaskValue, str] = {
    Mode.ZERO: Message("zero"),
    Mode.MEAN: Message("mean"),
    Mode.RULE: Message("rule"),
}


def parse_mode(name: object) -> Mode:
    if isinstance(name, str) and name in tuple(Mode):
        return Mode(name)
    raise HeadscopeError(
        "{name} is not a kind of mask. Use one of: {names}.",
        name=brief(name),
        names=", ".join(Mode),
    )


def _read_site(written: Any) -> Site:
    is_listed = isinstance(written, Iterable) and not isinstance(written, str)
    parts = [int(x) if is_integer(x) else x for x in written] if is_listed else [written]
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
        written=brief(written),
    )


def _written(site: Site) -> object:
    match site:
        case MlpSite(layer, position):
            return mlp_name(layer) if position is None else (mlp_name(layer), position)
        case HeadSite(layer, head, position):
            return (layer, head) if position is None else (layer, head, position)
        case LinkSite(layer, head, query, key):
            return layer, head, query, key


def _name(site: Site) -> str:
    if isinstance(site, MlpSite):
        name = f"MLP {site.layer}"
    else:
        name = (
            Message("layer {layer}", layer=site.layer)
            if site.head is None
            else head_name((site.layer, site.head))
        )
    if isinstance(site, LinkSite):
        return Message(
            "{name} from token {position} to {key}", name=name, position=site.position, key=site.key
        )
    return (
        name
        if site.position is None
        else Message("{name} at token {position}", name=name, position=site.position)
    )


def _read_value(site: Site, value: object) -> MaskValue:
    is_number = not isinstance(value, bool)
    if isinstance(value, Real) and not math.isfinite(value):
        raise HeadscopeError("A mask takes a finite number, not {value}.", value=value)
    read = float(value) if isinstance(value, Real) and is_number else parse_mode(value)
    if isinstance(site, LinkSite) and not (
        read is Mode.MEAN or (isinstance(read, float) and 0 <= read <= 1)
    ):
        raise HeadscopeError(
            'A link takes a weight from 0 to 1, or "mean", not {value}.', value=brief(value)
        )
    if isinstance(site, MlpSite) and read is Mode.RULE:
        raise HeadscopeError('An MLP has no rule. Give it "zero", "mean" or a strength.')
    return read


def _checked(site: Site, config: Config, tokens: int | None) -> Site:
    if not isinstance(site, MlpSite):
        config.check_head((site.layer, site.head or 0))
    elif not (config.d_mlp and site.layer < config.n_layers):
        raise HeadscopeError("This model has no MLP {layer}.", layer=site.layer)

    def counted_from_0(position: int) -> int:
        if not -(tokens or 0) <= position < (config.n_ctx if tokens is None else tokens):
            raise HeadscopeError(
                "A mask names token {position}, which the text does not have.", position=position
            )
        return position if position >= 0 else position + (tokens or 0)

    if site.position is not None:
        site = replace(site, position=counted_from_0(site.position))
    if isinstance(site, LinkSite):
        site = replace(site, key=counted_from_0(site.key))
        if config.causal and site.key not in config.scoring(site.layer).seen(site.position):
            raise HeadscopeError(
                "Token {position} does not see token {key}.", position=site.position, key=site.key
            )
    return site
