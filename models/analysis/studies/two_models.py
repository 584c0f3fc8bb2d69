"""How far each head's attention differs between two models that read the same ids."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from headscope.language import Message
from headscope.models.analysis.one_head.changes import Changes
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_PAIRS
from headscope.models.masks import Masks, WrittenMasks
from headscope.models.runs.alike import check_alike
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, finish, quietly


@default_torch_settings()
def compare_models(
    model: Model,
    other: Model,
    texts: Iterable[str | Sequence[int]],
    *,
    start_token: bool | None = None,
    masks: WrittenMasks | None = None,
) -> Array:
    """Returns [L, H]: the total variation between two models' attention, from 0 to 1.

    It is the mean over all the texts' queries but each one's first. Both read `model`'s ids.
    """
    check_model(model)
    check_model(other)
    check_alike(model, other)
    if not isinstance(texts, Iterable):
        raise HeadscopeError("{texts} is not a list of texts.", texts=brief(texts))
    listed = [texts] if isinstance(texts, str) else list(islice(texts, MAX_PAIRS + 1))
    if not 0 < len(listed) <= MAX_PAIRS:
        raise HeadscopeError("Give a list of 1 to {max_pairs} texts.", max_pairs=MAX_PAIRS)
    read = tuple(model.read(text, start_token) for text in listed)
    if all(len(tokens) < 2 for tokens in read):
        raise HeadscopeError("A first token can only look at itself. Give a longer text.")
    return finish(attention_changes(model, other, read, Masks.of(masks).checked(model.config)))


def attention_changes(
    model: LoadedModel, other: LoadedModel, texts: tuple[Tokens, ...], masks: Masks
) -> Work[Array]:
    layers = model.config.n_layers
    queries = 0
    total = np.zeros((layers, model.config.n_heads), np.float32)
    for n, tokens in enumerate(texts):
        progress = Progress(
            Message("Comparing text {number} of {count}", number=n + 1, count=len(texts)),
            n / len(texts),
        )
        if (count := len(tokens) - 1) > 0:
            a = yield from quietly(run_work(model, tokens, masks), progress)
            b = yield from quietly(run_work(other, tokens, masks), progress)
            total += count * (yield from quietly(Changes().between(a, b, layers), progress))
            queries += count
            yield progress._replace(so_far=total / queries)
    return total / np.float32(max(queries, 1))
