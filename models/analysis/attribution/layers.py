"""Which tokens each layer reads at one position, and how an answer's probability grows."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.analysis.attribution.lens import intake, logit_lens
from headscope.models.analysis.metric import Ids
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work


class Layers(NamedTuple):
    """What happens at one position, with a row for each layer."""

    intake: Array  # [L, position + 1] each token's share of the layer's attention output
    chances: Array  # [L] of the answer, by the logit lens; only the last is the model's own
    ranks: list[int]  # of the answer, or of a set's best member


def layers(trace: Trace, position: int, target: Ids) -> Work[Layers]:
    shares = []
    n_layers = trace.model.config.n_layers
    for layer in range(n_layers):
        norms = intake(trace, layer, position)
        shares.append(norms / (norms.sum() or 1))
        yield Progress(Message("Reading the layers"), layer / n_layers)
    logits = torch.from_numpy(logit_lens(trace, position))[1:]
    ranks = (logits > logits[:, list(target)].amax(1, keepdim=True)).sum(1) + 1
    probs = logits.softmax(1)[:, list(target)].sum(1)
    return Layers(np.stack(shares), as_array(probs), ranks.tolist())
