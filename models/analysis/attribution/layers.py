"""What each layer takes in at one token, and how an answer's chance grows through the layers."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.analysis.attribution.lens import intake, logit_lens
from headscope.models.analysis.metric import Ids
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work


class Layers(NamedTuple):
    """One token through the layers, with a row for each."""

    intake: Array  # [L, position + 1] each token's share of what the layer's heads write
    chances: Array  # [L] the answer's, by the logit lens; only the last is the model's own
    ranks: list[int]  # of a set, its best member's


def layers(trace: Trace, position: int, target: Ids) -> Work[Layers]:
    shares = []
    count = trace.model.config.n_layers
    for layer in range(count):
        lengths = intake(trace, layer, position)
        shares.append(lengths / (lengths.sum() or 1))
        yield Progress(Message("Reading the layers"), layer / count)
    logits = torch.from_numpy(logit_lens(trace, position))[1:]
    ranks = (logits > logits[:, list(target)].amax(1, keepdim=True)).sum(1) + 1
    chances = logits.softmax(1)[:, list(target)].sum(1)
    return Layers(np.stack(shares), as_array(chances), ranks.tolist())
