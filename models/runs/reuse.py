"""How much of an earlier result still holds. Every cache of results between runs uses this."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from headscope.models.masks import Masks, Site
from headscope.models.tokenizers.base import common_prefix_length


class RunKey(NamedTuple):
    """All that the numbers of a run depend on."""

    model: Hashable
    ids: tuple[int, ...]
    masks: Masks


def reusable_tokens(old: RunKey | None, new: RunKey, layer: int | None = None) -> int:
    """Returns how many leading tokens two runs agree on, up to a layer or else in all layers.

    A token depends on the tokens before it, and on the masks at those in its layer and below.
    """
    if old is None or old.model is not new.model:
        return 0
    changed = _changed_sites(old.masks, new.masks)
    changed_positions = (
        site.position or 0 for site in changed if layer is None or site.layer <= layer
    )
    n_same = min([common_prefix_length(old.ids, new.ids), *changed_positions])
    if old.masks.memory == new.masks.memory:
        return n_same
    # So many tokens forget nothing, under either memory.
    return min(n_same, *(sum(key.masks.memory) for key in (old, new) if key.masks.memory))


@lru_cache(maxsize=16)  # every layer of a run calls it with the same masks
def _changed_sites(old: Masks, new: Masks) -> frozenset[Site]:
    return frozenset(site for site, _ in old.entries ^ new.entries)
