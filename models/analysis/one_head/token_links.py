"""The earlier words that one token attends to in any head, each with its strongest heads."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch

from headscope.models.analysis.one_head.patterns import layer_weights
from headscope.models.heads import Head
from headscope.models.runs.trace import Trace, as_array

MIN_WEIGHT = 0.15
MAX_HEADS = 3  # for each key


class HeadLink(NamedTuple):
    """A head that attends from a query to a key."""

    head: Head
    weight: float
    is_top_key: bool  # the head gives no other key more, unless that is a sink


def links_by_key(trace: Trace, query: int, n_layers_done: int) -> dict[int, list[HeadLink]]:
    """Returns the keys, the one with the strongest link first. Attention sinks are left out.

    Links rank by plain weight: ranking by the norm of what they carry gives only the first layer.
    """
    if not n_layers_done:
        return {}
    layers = range(n_layers_done)
    rows = [layer_weights(trace, layer, range(query, query + 1))[:, 0] for layer in layers]
    is_sink = trace.sinks_in(layers)[..., : query + 1]
    weights = as_array(torch.stack(rows) * ~is_sink)  # [layers, heads, keys]
    top_keys = weights.argmax(-1).tolist()
    links = [
        (key, HeadLink((layer, head), weights.item(layer, head, key), key == top_keys[layer][head]))
        for layer, head, key in np.argwhere(weights[..., :query] >= MIN_WEIGHT).tolist()
    ]
    by_key = defaultdict(list)
    for key, link in sorted(links, key=lambda pair: -pair[1].weight):
        by_key[key].append(link)
    return {key: strongest[:MAX_HEADS] for key, strongest in by_key.items()}
