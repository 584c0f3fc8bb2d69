"""Which earlier parts of the model wrote the query and the key that make a head favour that key.

The stream is a sum of what was written into it. With the norms' divisors frozen, a query or a key
is linear in those parts, so each part has its exact share of a score.
"""

from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.attribution.direct import writes_along
from headscope.models.analysis.ports import Ports
from headscope.models.core import frozen
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, Port, StreamWriter, mlp_name
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.work import Progress, Work, finish

Shares: TypeAlias = dict[StreamWriter, float]


@dataclass(frozen=True)
class Sources:
    """A key's lead in score, split among the parts that wrote the query and the key."""

    lead: float  # the key's scaled score, minus that of what it is compared with
    query: Shares  # the shares of the query sum to the lead, and so do those of the key
    key: Shares


@default_torch_settings()
def score_sources(
    trace: Trace, head: Head, query: int, key: int, versus: int | None = None
) -> Sources:
    """Split a key's lead over `versus`, or over the mean of the other keys that the query sees.

    That mean leaves out position 0, unless it is the only other key.
    """
    check_trace(trace)
    head = trace.model.config.check_head(head)
    position = trace.tokens.position
    rival = None if versus is None else position(versus)
    return finish(sources_work(trace, head, position(query), position(key), rival))


def sources_work(
    trace: Trace, head: Head, query: int, key: int, versus: int | None
) -> Work[Sources]:
    transformer = trace.model.transformer
    scoring = trace.model.config.scoring(head[0])
    signs = _signs(scoring.seen(query), key, versus)
    span = range(min(signs), max(signs) + 1)
    own = torch.from_numpy(trace.query(head)[query]).to(transformer.device)
    keys = torch.from_numpy(trace.key(head)[span.start : span.stop]).to(own)
    mix = own.new_tensor([signs.get(n, 0.0) for n in span]) * scoring.gains(keys @ own)  # [keys]
    ports = Ports(transformer, head[0])
    return Sources(
        float(mix @ keys @ own),
        (yield from _shares(trace, ports, head, Port.QUERY, (mix @ keys)[None], query)),
        (yield from _shares(trace, ports, head, Port.KEY, mix[:, None] * own, span.start)),
    )


def _signs(seen: range, key: int, versus: int | None) -> dict[int, float]:
    """Returns how much each key's score counts in the lead: 1 for `key`, negative for the rest."""
    for each in (key, versus):
        if each is not None and each not in seen:
            raise HeadscopeError(
                "Token {last} does not see token {key}. Choose a key from {first} to {last}.",
                last=seen[-1],
                key=each,
                first=seen[0],
            )
    if versus == key:
        raise HeadscopeError("A key has no lead over itself. Compare it with another.")
    if len(seen) == 1:
        raise HeadscopeError("This token sees only itself, so it has no choice. Pick a later one.")
    others = [n for n in seen if n not in (key, 0)] or [0]
    others = others if versus is None else [versus]
    return {key: 1.0} | dict.fromkeys(others, -1 / len(others))


def _shares(
    trace: Trace, ports: Ports, head: Head, port: Port, reads: Tensor, first: int
) -> Work[Shares]:
    """Splits the lead among the parts that wrote the stream which a query or key port reads.

    `reads` is [tokens, d]. The lead is its dot product with the port's vectors, from `first` on.
    """
    transformer = trace.model.transformer
    config = trace.model.config
    (layer, number) = head
    parameters = transformer.parameters
    stop = first + len(reads)
    stream = trace.resid(layer, first, stop)
    projection = ports.projection(number, port)

    # Back from the dot product to the stream. What is added on the way is bias.
    reads = transformer.apply_rotary(layer, reads, first, direction=-1)
    after = ports.norm(port)
    before = ports.block.norm
    bias = _along(reads, after.shift if after else None)
    reads = frozen.back_through(config, after, reads, ports.projected(number, port, stream))
    bias += _along(reads, projection.bias)
    reads = reads @ projection.matrix
    bias += _along(reads, before.shift if before else None)
    directions = frozen.back_through(config, before, reads, stream)  # [tokens, width]

    ids = torch.tensor(trace.ids[first:stop], device=transformer.device)
    shares: Shares = {"token": _along(directions, transformer.embed_tokens(ids))}
    if parameters.position_embedding is not None:
        shares["position"] = _along(directions, parameters.position_embedding[first:stop])
    for earlier in range(layer):
        *heads, mlp, constant = writes_along(trace, earlier, directions, first).tolist()
        shares |= {(earlier, n): share for n, share in enumerate(heads)}
        if config.d_mlp:
            shares[mlp_name(earlier)] = mlp
        bias += constant
        yield Progress(Message("Tracing the sources"))
    return shares | {"bias": bias}


def _along(directions: Tensor, written: Tensor | None) -> float:
    return 0.0 if written is None else float((directions * written).sum())
