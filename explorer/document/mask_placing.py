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
from headscope.models.core.scoring import Memory, Scoring
from headscope.models.masks import HeadSite, LinkSite, Masks, MaskValue, MlpSite, Mode, Site
from headscope.models.tokenizers.base import Anchor, Tokens


class PlacementProblem(StrEnum):
    """Why an entry cannot be used, as the end of a sentence."""

    NO_PART = Message("this model has no such part")
    DELETED = Message("its token was deleted")
    NOT_TOKENIZED = Message("the model does not read its token")
    UNPAIRED = Message("no token of B is paired with its token")
    NOT_CAUSAL = Message("it needs the future hidden")
    JOINED = Message("two of its table's tokens have become one")
    EMPTY_ROW = Message("a row of its table gives no weight to any token that it can see")
    KEY_NOT_VISIBLE = Message("its key comes later than its query, or is too far back")


class PlacedMasks(NamedTuple):
    """The masks of a run, and the entries that are switched on but could not be used."""

    masks: Masks
    problems: Mapping[MaskEntry, PlacementProblem]


@lru_cache(maxsize=8)  # the worker and the panels ask the same
def place_masks(
    entries: MaskList,
    config: Config,
    a: Tokens,
    b: Tokens | None = None,
    memory: Memory | None = None,
) -> PlacedMasks:
    """Places the entries on text A or, if `b` is given, on the tokens of B that pair with A's."""
    partners = None
    if b is not None and any(entry.names_tokens for entry in entries):
        partners = mask_partners(a.ids, b.ids)
    if not config.causal:
        memory = None
    sites: dict[Site, MaskValue] = {}
    misfits = {}
    enabled = [entry for entry in entries if entry.on]
    # More specific entries come later, and so win. Tables come last, to make room for single links.
    for entry in sorted(enabled, key=lambda entry: (bool(entry.table), entry.specificity)):
        tokens = _positions(entry.tokens, a, partners)
        keys = _positions(entry.keys, a, partners)
        if not _has_part(config, entry):
            misfits[entry] = PlacementProblem.NO_PART
        elif not config.causal and (entry.keys or entry.value in (Mode.MEAN, Mode.RULE)):
            misfits[entry] = PlacementProblem.NOT_CAUSAL
        elif isinstance(tokens, PlacementProblem):
            misfits[entry] = tokens
        elif isinstance(keys, PlacementProblem):
            misfits[entry] = keys
        elif entry.table:
            scoring = config.scoring(entry.layers[0]).with_memory(memory)
            links = _table_links(entry, scoring, tokens, keys, sites, (b or a).has_start)
            if isinstance(links, PlacementProblem):
                misfits[entry] = links
            else:
                sites |= links
        elif entry_sites := _sites(entry, config, memory, tokens, keys):
            sites |= dict.fromkeys(entry_sites, entry.value)
        else:
            misfits[entry] = PlacementProblem.KEY_NOT_VISIBLE
    effective = (
        (site, value)
        for site, value in sites.items()
        if value != UNCHANGED or site.position is not None
    )
    return PlacedMasks(Masks(frozenset(effective), memory), misfits)


@lru_cache(maxsize=2)
def mask_partners(a: tuple[int, ...], b: tuple[int, ...]) -> dict[int, int]:
    """Maps A's positions to B's: the paired tokens, and any runs between that the texts share."""
    partners = Pairing(a, b).partners
    unpaired_a = sorted(set(range(len(a))) - partners.keys())
    unpaired_b = sorted(set(range(len(b))) - set(partners.values()))
    matcher = SequenceMatcher(None, [a[n] for n in unpaired_a], [b[n] for n in unpaired_b])
    return partners | {
        unpaired_a[block.a + offset]: unpaired_b[block.b + offset]
        for block in matcher.get_matching_blocks()
        for offset in range(block.size)
    }


def _positions(
    anchors: Sequence[Anchor | None], a: Tokens, partners: Mapping[int, int] | None
) -> list[int] | PlacementProblem:
    """Returns the anchors' positions in A or, given A's `partners`, in B."""
    positions = [position for position in map(a.find, anchors) if position is not None]
    if len(positions) < len(anchors):
        return PlacementProblem.DELETED if None in anchors else PlacementProblem.NOT_TOKENIZED
    if partners is None:
        return positions
    if any(position not in partners for position in positions):
        return PlacementProblem.UNPAIRED
    return [partners[position] for position in positions]


def _has_part(config: Config, entry: MaskEntry) -> bool:
    if entry.layers[1] >= config.n_layers:
        return False
    if isinstance(entry.part, int):
        return any(config.has_head((layer, entry.part)) for layer in entry.layer_range)
    return entry.part == ALL or config.d_mlp > 0


def _sites(
    entry: MaskEntry, config: Config, memory: Memory | None, tokens: list[int], keys: list[int]
) -> list[Site]:
    if entry.part == MLP:
        positions: Sequence[int | None] = [*tokens] or [None]  # None is every position
        return [MlpSite(*site) for site in product(entry.layer_range, positions)]
    head = entry.part if isinstance(entry.part, int) else None
    layers = [layer for layer in entry.layer_range if config.has_head((layer, head or 0))]
    if not tokens:  # each head is named, so that this wins over the slider's masks on heads
        heads = range(config.n_heads) if head is None else [head]
        return [HeadSite(*site) for site in product(layers, heads) if config.has_head(site)]
    if not keys:
        return [HeadSite(layer, head, position) for layer, position in product(layers, tokens)]
    links: list[Site] = []
    for layer, query in product(layers, tokens):
        visible_keys = config.scoring(layer).with_memory(memory).visible_keys(query)
        links += [LinkSite(layer, head, query, key) for key in keys if key in visible_keys]
    return links


def _table_links(
    entry: MaskEntry,
    scoring: Scoring,
    queries: list[int],
    positions: list[int],
    other_masks: Mapping[Site, MaskValue],
    has_start: bool,
) -> dict[Site, MaskValue] | PlacementProblem:
    """Returns a weight for every link of the table's rows, so that each row sums to 1.

    `positions` are those of its rows and columns. If there are `queries`, only their rows are used.
    Links in `other_masks` keep their own mask. A row of zeros attends to the start token.
    """
    assert isinstance(entry.part, int)
    if len(set(positions)) < len(positions):
        return PlacementProblem.JOINED
    layer = entry.layers[0]
    links: dict[Site, MaskValue] = {}
    for query, row in zip(positions, entry.table, strict=True):
        if queries and query not in queries:
            continue
        if any(row):
            weight_by_key = dict(zip(positions, row, strict=False))
        else:
            weight_by_key = {0: 1.0} if has_start else {}
        weights = {
            LinkSite(layer, entry.part, query, key): weight_by_key.get(key, 0.0)
            for key in scoring.visible_keys(query)
        }
        if not any(weights.values()):
            return PlacementProblem.EMPTY_ROW
        held = {
            site: value for site in weights if isinstance(value := other_masks.get(site), float)
        }
        remainder = max(1 - sum(held.values()), 0.0)
        total = sum(weight for site, weight in weights.items() if site not in held)
        # If the held links had all of the row's weight, the head's own softmax shares out the rest.
        if total:
            links |= {
                site: weight / total * remainder
                for site, weight in weights.items()
                if site not in other_masks
            }
    return links
