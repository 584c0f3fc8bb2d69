"""A model that is run by its own code, beside that code's own eager pass."""

from functools import partial

import torch
from engine_speed import Peer
from timing import against, header, medians, ms, row, text_of_length

from headscope.models import load
from headscope.models.loading.catalog import CATALOG
from headscope.models.runs.model import Model


class Unrecognised(torch.nn.Module):
    """A `transformers` model with one more parameter, so that our own pass does not take it."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.unknown = torch.nn.Parameter(torch.zeros(1))

    def forward(self, ids: torch.Tensor) -> object:
        return self.inner(ids, use_cache=False)


def watched(name: str, peer: Peer) -> Model:
    return load(Unrecognised(peer.model), tokenizer=CATALOG[name].repo)


def report(name: str, peer: Peer) -> None:
    model = watched(name, peer)
    eager = torch.inference_mode()(Unrecognised(peer.model))
    header("A run by its own code", "Watched", "Its eager pass", "Over that")
    for count, masks in ((8, None), (64, None), (64, {(3, 2): "zero"}), (512, None)):
        ids = model.tokenize(text_of_length(model, count), True).ids
        times = medians(
            {
                "ours": lambda ids=ids, masks=masks: model.run(ids, masks=masks).logits(),
                "own": partial(eager, torch.tensor([ids])),
            },
            rounds=3 if count > 100 else 11,
        )
        ratio = against(times["ours"] / times["own"], 1.3, at_most=True)
        row(f"{count} tokens{', masked' if masks else ''}", *map(ms, times.values()), ratio)
