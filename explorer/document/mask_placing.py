"""Places the user's list of masks on one model and one text, and says which entries do not fit."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from enum import StrEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from headscope.explorer.document.masks import ALL, MLP, UNCHANGED, MaskEntry, MaskList
from headscope.language import Message
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.config import Config
from headscope.models.masks import HeadSite, LinkSite, Masks, MaskValue, MlpSite, Mode, Site
from headscope.models.tokenizers.base import Anchor, Tokens


class Misfit(StrEnum):
    """Why an entry is set aside."""

    NO_PART = Message("this model has no such part")
    DELETED = Message("its token was deleted")
    UNREAD = Message("the model does not read its token")
    UNPAIRED = Message("no token of B is paired with its token")
    FUTURE = Message("it needs the future hidden")
    JOINED = Message("two of its table's tokens have become one")
    EMPTY_ROW = Message("a row of its table gives no weight to any token that it can see")
    UNSEEN = Message("its key comes later than its query, or is too far back for the layer")


class Placed(NamedTuple):
    """The masks of a run, and the entries that are switched on but could not be used."""

    masks: Masks
    misfits: Mapping[MaskEntry, Misfit]


@lru_cache(maxsize=8)  # the worker and the panels ask the same
def place(entries: MaskList, config: Config, a: Tokens, b: Tokens | None = None) -> Placed:
    """Places the entries on text A or, if `b` is given, on the tokens of B that pair with A's."""
    is_needed = b is not None and any(entry.names_tokens for entry in entries)
    partners = mask_partners(a.ids, b.ids) if b is not None and is_needed else None
    sites: dict[Site, MaskValue] = {}
    misfits = {}
    for entry in sorted((x for x in entries if x.on), key=lambda x: (bool(x.table), x.narrowness)):
        tokens, keys = (_positions(each, a, partners) for each in (entry.tokens, entry.keys))
        if not _has_part(config, entry):
            misfits[entry] = Misfit.NO_PART
        elif not config.causal and (entry.keys or entry.value in (Mode.MEAN, Mode.RULE)):
            misfits[entry] = Misfit.FUTURE
        elif isinstance(tokens, Misfit):
            misfits[entry] = tokens
        elif isinstance(keys, Misfit):
            misfits[entry] = keys
        elif entry.table:
            links = _table_links(entry, config, tokens, keys, sites, (b or a).has_start)
            if isinstance(links, Misfit):
                misfits[entry] = links
            else:
                sites |= links
        elif own := _sites(entry, config, tokens, keys):
            sites |= dict.fromkeys(own, entry.value)
        else:
            misfits[entry] = Misfit.UNSEEN
    changing = (
        (site, x) for site, x in sites.items() if x != UNCHANGED or site.position is not None
    )
    return Placed(Masks(frozenset(changing)), misfits)


@lru_cache(maxsize=2)
def mask_partners(a: tuple[int, ...], b: tuple[int, ...]) -> dict[int, int]:
    """Maps A's positions to B's: the paired tokens, and any runs between that the texts share."""
    partners = Pairing(a, b).partners
    own = sorted(set(range(len(a))) - partners.keys())
    theirs = sorted(set(range(len(b))) - {*partners.values()})
    runs = SequenceMatcher(None, [a[n] for n in own], [b[n] for n in theirs]).get_matching_blocks()
    return partners | {own[x + n]: theirs[y + n] for x, y, size in runs for n in range(size)}


def _positions(
    anchors: Sequence[Anchor | None], a: Tokens, partners: Mapping[int, int] | None
) -> list[int] | Misfit:
    found = [n for n in map(a.find, anchors) if n is not None]
    if len(found) < len(anchors):
        return Misfit.DELETED if None in anchors else Misfit.UNREAD
    if partners is None:
        return found
    return [partners[n] for n in found] if partners.keys() >= set(found) else Misfit.UNPAIRED


def _has_part(config: Config, entry: MaskEntry) -> bool:
    if entry.layers[1] >= config.n_layers:
        return False
    if isinstance(entry.part, int):
        return entry.part < config.n_heads
    return entry.part == ALL or config.d_mlp > 0


def _sites(entry: MaskEntry, config: Config, tokens: list[int], keys: list[int]) -> list[Site]:
    layers = entry.layer_range
    head = entry.part if isinstance(entry.part, int) else None
    if entry.part == MLP:
        places: Sequence[int | None] = [*tokens] or [None]
        return [MlpSite(*each) for each in product(layers, places)]
    if not tokens:  # each head is named, so that this wins over the slider's masks on heads
        heads = range(config.n_heads) if head is None else [head]
        return [HeadSite(*each) for each in product(layers, heads)]
    if not keys:
        return [HeadSite(layer, head, at) for layer, at in product(layers, tokens)]
    seen = ((layer, at, config.scoring(layer).seen(at)) for layer, at in product(layers, tokens))
    return [LinkSite(layer, head, at, key) for layer, at, its in seen for key in keys if key in its]


def _table_links(
    entry: MaskEntry,
    config: Config,
    only: list[int],
    tokens: list[int],
    narrower: Mapping[Site, MaskValue],
    has_start: bool,
) -> dict[Site, MaskValue] | Misfit:
    """Holds every link of the table's rows, so that each row sums to 1.

    A row gives way to links that have their own mask. A row of zeros rests on the start token.
    """
    assert isinstance(entry.part, int)
    if len(set(tokens)) < len(tokens):
        return Misfit.JOINED
    layer = entry.layers[0]
    links: dict[Site, MaskValue] = {}
    for query, row in zip(tokens, entry.table, strict=True):
        if only and query not in only:
            continue
        numbers = dict(zip(tokens, row, strict=False)) if any(row) else {0: float(has_start)}
        seen = config.scoring(layer).seen(query)
        own = {LinkSite(layer, entry.part, query, key): numbers.get(key, 0.0) for key in seen}
        if not any(own.values()):
            return Misfit.EMPTY_ROW
        held = {site: x for site in own if isinstance(x := narrower.get(site), float)}
        left = max(1 - sum(held.values()), 0.0)
        # If the held links had all of the row's weight, the head's own softmax shares out the rest.
        if total := sum(x for site, x in own.items() if site not in held):
            links |= {site: x / total * left for site, x in own.items() if site not in narrower}
    return links
