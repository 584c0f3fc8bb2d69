"""Which tokens each layer reads at one position, and how an answer's probability grows."""

from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.analysis.attribution.lens import contribution_norms, logit_lens
from headscope.models.analysis.metric import Ids
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work


class LayerSummary(NamedTuple):
    """What happens at one position, with a row for each layer."""

    contribution_norms: (
        Array  # [L, position + 1] each token's share of the layer's attention output
    )
    probs: Array  # [L] of the answer, by the logit lens; only the last is the model's own
    ranks: list[int]  # of the answer, or of a set's best member


def summarize_layers(trace: Trace, position: int, target: Ids) -> Work[LayerSummary]:
    shares = []
    n_layers = trace.model.config.n_layers
    for layer in range(n_layers):
        norms = contribution_norms(trace, layer, position)
        shares.append(norms / (norms.sum() or 1))
        yield Progress(Message("Reading the layers"), layer / n_layers)
    logits = torch.from_numpy(logit_lens(trace, position))[1:]
    ranks = (logits > logits[:, list(target)].amax(1, keepdim=True)).sum(1) + 1
    probs = logits.softmax(1)[:, list(target)].sum(1)
    return LayerSummary(np.stack(shares), as_array(probs), ranks.tolist())
