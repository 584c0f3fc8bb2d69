"""How far each head's attention differs between two models that read the same ids."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from headscope.language import Message
from headscope.models.analysis.one_head.changes import AttentionChanges
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import MAX_PAIRS
from headscope.models.masks import Masks, WrittenMasks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.model import Model, check_model
from headscope.models.runs.running import run_work
from headscope.models.runs.same_architecture import check_same_architecture
from headscope.models.runs.trace import Array
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, finish, with_fixed_progress


@default_torch_settings()
def compare_models(
    model: Model,
    other: Model,
    texts: Iterable[str | Sequence[int]],
    *,
    start_token: bool | None = None,
    masks: WrittenMasks | None = None,
    ignore_resting: bool = False,
) -> Array:
    """Returns [L, H]: the total variation between two models' attention, from 0 to 1.

    It is the mean over all the texts' queries but each one's first. Both read `model`'s ids.
    With `ignore_resting`, a move from one attention sink to another does not count.
    """
    check_model(model)
    check_model(other)
    check_same_architecture(model, other)
    if not isinstance(texts, Iterable):
        raise HeadscopeError("{texts} is not a list of texts.", texts=brief(texts))
    text_list = [texts] if isinstance(texts, str) else list(islice(texts, MAX_PAIRS + 1))
    if not 0 < len(text_list) <= MAX_PAIRS:
        raise HeadscopeError("Give a list of 1 to {max_pairs} texts.", max_pairs=MAX_PAIRS)
    tokenized = tuple(model.read(text, start_token) for text in text_list)
    if all(len(tokens) < 2 for tokens in tokenized):
        raise HeadscopeError("A first token can only look at itself. Give a longer text.")
    checked_masks = Masks.of(masks).checked(model.config)
    return finish(attention_changes(model, other, tokenized, checked_masks, bool(ignore_resting)))


def attention_changes(
    model: LoadedModel,
    other: LoadedModel,
    texts: tuple[Tokens, ...],
    masks: Masks,
    ignore_resting: bool = True,
) -> Work[Array]:
    n_layers = model.config.n_layers
    total_queries = 0
    total = np.zeros((n_layers, model.config.n_heads), np.float32)
    for n, tokens in enumerate(texts):
        progress = Progress(
            Message("Comparing text {number} of {count}", number=n + 1, count=len(texts)),
            n / len(texts),
        )
        n_queries = len(tokens) - 1  # the first can only look at itself
        if n_queries > 0:
            a = yield from with_fixed_progress(run_work(model, tokens, masks), progress)
            b = yield from with_fixed_progress(run_work(other, tokens, masks), progress)
            variation = yield from with_fixed_progress(
                AttentionChanges(ignore_resting=ignore_resting).between(a, b, n_layers), progress
            )
            total += n_queries * variation
            total_queries += n_queries
            yield progress._replace(partial_result=total / total_queries)
    return total / np.float32(max(total_queries, 1))
