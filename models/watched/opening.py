"""Makes a WatchedNetwork of a module, and checks by real runs all that is taken to hold of it."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor, nn

from headscope.language import Message
from headscope.models.core.measures import logit_error
from headscope.models.core.network import Activations
from headscope.models.core.watched_config import WatchedConfig
from headscope.models.errors import HeadscopeError
from headscope.models.limits import MAX_WATCHED_TOKENS
from headscope.models.watched.calling import Callee, CodeError, Convention, check_signature
from headscope.models.watched.layout import Layout, NoAttentionError, find_layout
from headscope.models.watched.network import OtherPathError, WatchedNetwork
from headscope.models.watched.recording import Recording
from headscope.models.watched.scorings import with_scorings
from headscope.models.watched.watching import Float32Mode
from headscope.models.work import Progress, Work

PROBE_LENGTHS = (23, 19, 13, 7, 5, 3)  # primes, which are seldom a size of a model
SAME_RUN = 1e-4  # errors in logits, between runs of the same code on texts of one shape
OTHER_RUN = 2e-2  # the same where rounding differs, which some models magnify
CHECKING = Progress(Message("Checking the model's own code"))
SEES_FUTURE = Message(
    "This model sees the future: a later token changes an earlier one. headscope takes causal "
    "models, whose attention has a causal mask."
)


def watch(module: nn.Module, device: torch.device, n_ctx: int | None) -> Work[WatchedNetwork]:
    """Opens a module that is ready to be watched. `n_ctx` is the context that it records."""
    yield CHECKING
    network, ids = _find_attention(module, device, min(n_ctx or MAX_WATCHED_TOKENS, 99))
    yield CHECKING
    network = _matching_own_logits(network, ids)
    yield CHECKING
    _check_causal(network, ids)
    yield CHECKING
    network = replace(network, takes_batches=_takes_batches(network, ids))
    yield CHECKING
    limit = min(n_ctx or MAX_WATCHED_TOKENS, MAX_WATCHED_TOKENS)
    longest, changes_path = _longest_run(network, ids.shape[1], limit)
    yield CHECKING
    network = with_scorings(network, ids, longest)
    long_output = longest[-1].output[0]
    if n_ctx is None or changes_path:
        n_ctx = len(long_output)
    return replace(
        network,
        config=replace(network.config, n_ctx=n_ctx, changes_path=changes_path),
        behaviour=[_logits(network, ids)[0, -1].clone(), long_output[-1].clone()],
    )


def _find_attention(
    module: nn.Module, device: torch.device, max_length: int
) -> tuple[WatchedNetwork, Tensor]:
    """Tries each way to call the module. Returns the network, and the ids that it was found on."""
    sizes = {size for parameter in module.parameters() for size in parameter.shape}
    lengths = [n for n in PROBE_LENGTHS if n <= max_length and n not in sizes] or [3]
    errors: list[HeadscopeError] = []
    last_only = None
    for convention in Convention:
        if convention is Convention.WITH_TARGETS and not last_only:
            continue
        callee = Callee(module, convention, device)
        try:
            ids = _probe_ids(callee, lengths)
            recording = Recording()
            logits = callee.logits(ids, recording)
            if not logits.isfinite().all():
                raise HeadscopeError(
                    "This model's logits are not finite. Check its weights, and ban no token by "
                    "minus infinity."
                )
            if logits.shape[1] not in (1, ids.shape[1]):
                raise HeadscopeError(
                    "The module gives {rows:,} rows of logits for {count} tokens. Return them as "
                    "[batch, tokens, vocabulary].",
                    rows=logits.shape[1],
                    count=ids.shape[1],
                )
            layout = find_layout(module, recording, ids, logits)
        except HeadscopeError as error:
            errors.append(error)
            continue
        found = WatchedNetwork(callee, layout, _sizes(layout, logits.shape[-1])), ids
        if logits.shape[1] == ids.shape[1]:
            return found
        last_only = last_only or found
    if last_only:
        return last_only
    if all(isinstance(error.__cause__, TypeError) for error in errors):
        check_signature(module)
    # A module that wants its ids in another shape may run on these, and show no attention.
    ran_otherwise = (x for x in errors if not isinstance(x, CodeError | NoAttentionError))
    raise next(ran_otherwise, errors[0])


def _probe_ids(callee: Callee, lengths: list[int]) -> Tensor:
    """Returns [1, T]: random ids, of the first length that the module takes."""
    errors = []
    for length in lengths:
        try:
            logits = callee.logits(torch.zeros(1, length, dtype=torch.long), Float32Mode())
        except CodeError as error:
            errors.append(error)
        else:
            # A classifier's labels, or a last layer's width, are no ids that it is sure to take.
            tables = (x for x in callee.module.modules() if isinstance(x, nn.Embedding))
            n_rows = max((table.num_embeddings for table in tables), default=logits.shape[-1])
            return _random_ids(min(logits.shape[-1], n_rows), length, seed=0)
    raise errors[-1]


def _random_ids(vocab_size: int, length: int, seed: int) -> Tensor:
    return torch.randint(vocab_size, (1, length), generator=torch.Generator().manual_seed(seed))


def _sizes(layout: Layout, vocab_size: int) -> WatchedConfig:
    """Returns a config of the sizes alone, until the rest is measured."""
    sites = [site for layer in layout.layers for site in layer]
    counts = [sum(site.n_heads for site in layer) for layer in layout.layers]
    n_heads = max(counts)
    return WatchedConfig(
        n_layers=len(counts),
        n_heads=n_heads,
        n_kv_heads=n_heads,
        d_model=layout.token_embedding.shape[1],
        d_head=max(site.d_head for site in sites),
        d_value=max(site.d_value for site in sites),
        d_mlp=0,
        vocab_size=vocab_size,
        n_ctx=MAX_WATCHED_TOKENS,
        start_id=None,
        tied=False,
        divisors=(1.0,) * len(counts),
        extras=((),) * len(counts),
        blank_heads=tuple(
            (layer, head) for layer, count in enumerate(counts) for head in range(count, n_heads)
        ),
        is_padded=len({(site.d_head, site.d_value) for site in sites}) > 1,
    )


def _logits(network: WatchedNetwork, ids: Tensor) -> Tensor:
    *_, last = network.run(ids)
    return network.logits(last.output)


def _matching_own_logits(network: WatchedNetwork, probe_ids: Tensor) -> WatchedNetwork:
    """Returns the network in a form that gives the module's own logits on another text."""
    ids = _random_ids(network.config.vocab_size, probe_ids.shape[1], seed=1)
    own, again = (network.callee.logits(ids, Float32Mode()) for _ in range(2))
    if own.shape != again.shape or not logit_error(again, own) <= SAME_RUN:
        raise HeadscopeError(
            "Two runs of this model on one text give different logits. Switch off its dropout "
            "in eval mode, and any cache that it keeps between calls."
        )
    for candidate in (network, network.without_final_vectors()):
        logits = _logits(candidate, ids)
        if logits.shape[1] != ids.shape[1]:
            raise HeadscopeError(
                "This model gives logits for the last token only. Return them all."
            )
        error = logit_error(logits[:, -own.shape[1] :], own)
        if error <= 10 * SAME_RUN or (error <= OTHER_RUN and _has_own_weights(candidate, ids)):
            return candidate
    raise HeadscopeError(
        "While it is watched, this model's logits differ from its own by {gap:.1%} of their "
        "spread, so no number could be trusted.",
        gap=error,
    )


def _has_own_weights(network: WatchedNetwork, ids: Tensor) -> bool:
    """Whether all that differs is the rounding of fused attention, and not our last product."""
    whole = _logits(network.without_final_vectors(), ids)
    return logit_error(_logits(network, ids)[:, -whole.shape[1] :], whole) <= 10 * SAME_RUN


def _check_causal(network: WatchedNetwork, ids: Tensor) -> None:
    """Raises if an earlier token's logits depend on later tokens, or on how many there are."""
    layers = list(network.run(ids))
    logits = network.logits(layers[-1].output)
    if any(weights.triu(1).max() > 1e-6 for weights in _weights(layers)):
        raise HeadscopeError(SEES_FUTURE)
    n_tokens = ids.shape[1]
    for n_kept in {n_tokens // 2, n_tokens - 1}:
        changed = torch.cat([ids[:, :n_kept], (ids[:, n_kept:] + 1) % logits.shape[-1]], dim=1)
        if not logit_error(_logits(network, changed)[:, :n_kept], logits[:, :n_kept]) <= SAME_RUN:
            raise HeadscopeError(SEES_FUTURE)
    if not logit_error(_logits(network, ids[:, :-1]), logits[:, :-1]) <= OTHER_RUN:
        raise HeadscopeError(SEES_FUTURE)


def _weights(layers: list[Activations]) -> Iterator[Tensor]:
    return (layer.weights for layer in layers if layer.weights is not None)


def _takes_batches(network: WatchedNetwork, probe_ids: Tensor) -> bool:
    """Whether texts that are run together give what each gives alone, in the order of ours."""
    ids = torch.cat([probe_ids, probe_ids.flip(1), probe_ids.roll(1)])
    batched = replace(network, takes_batches=True)
    with suppress(HeadscopeError, RuntimeError):
        together = [batched.embed(ids), *(x for layer in batched.run(ids) for x in layer)]
        alone = [network.embed(ids), *(x for layer in network.run(ids) for x in layer)]
        return all(
            a.shape == b.shape and bool((a - b).norm() <= 0.05 * OTHER_RUN * b.norm())
            for a, b in zip(together, alone, strict=True)
            if a is not None and b is not None
        )
    return False


def _longest_run(network: WatchedNetwork, known: int, limit: int) -> tuple[list[Activations], bool]:
    """Runs the longest text that can be followed, with q·k at 0. One of `known` tokens can.

    Also returns whether the module does run a longer one, but by another path.
    """
    config = network.config
    longest = None
    changes_path = False

    def fails(length: int) -> bool:
        nonlocal longest, changes_path
        ids = _random_ids(config.vocab_size, length, seed=2)
        try:
            longest = network.run_with_scaled_queries(ids, [0.0] * config.n_layers)
        except HeadscopeError as error:
            changes_path = isinstance(error, OtherPathError)
            return True
        return False

    if fails(limit):
        bisect_left(range(known, limit), True, key=fails)
    assert longest
    return longest, changes_path
