"""Which earlier parts of the model wrote the query and the key that make a head favour that key.

The residual stream is a sum of those parts' outputs. With the norms' divisors frozen, a query or a
key is linear in them, so each part has its exact share of a score.
"""

from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.attribution.direct import project_layer_outputs
from headscope.models.analysis.ports import HeadProjections
from headscope.models.core.frozen_norm import pull_back_direction
from headscope.models.core.scoring import Scoring
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, Port, StreamWriter, mlp_name
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.work import Progress, Work, finish

Shares: TypeAlias = dict[StreamWriter, float]


@dataclass(frozen=True)
class ScoreSources:
    """A difference in attention score, split among the parts that wrote the query and the key."""

    lead: float  # the key's scaled score, minus that of what it is compared with
    query: Shares  # the shares of the query sum to `lead`, and so do those of the key
    key: Shares


@default_torch_settings()
def score_sources(
    trace: Trace, head: Head, query: int, key: int, versus: int | None = None
) -> ScoreSources:
    """Splits a key's score minus that of `versus`, or minus the mean of the other visible keys.

    That mean leaves out position 0, unless it is the only other key.
    """
    check_trace(trace)
    head = trace.model.config.check_head(head)
    if versus is not None:
        versus = trace.tokens.position(versus)
    query = trace.tokens.position(query)
    key = trace.tokens.position(key)
    return finish(score_sources_work(trace, head, query, key, versus))


def score_sources_work(
    trace: Trace, head: Head, query: int, key: int, versus: int | None
) -> Work[ScoreSources]:
    transformer = trace.model.transformer
    layer, _ = head
    scoring = trace.scoring(layer)
    coefficients = _key_coefficients(scoring, query, key, versus)
    span = range(min(coefficients), max(coefficients) + 1)
    q = torch.from_numpy(trace.query(head)[query]).to(transformer.device)
    keys = torch.from_numpy(trace.key(head)[span.start : span.stop]).to(q)
    key_weights = q.new_tensor([coefficients.get(position, 0.0) for position in span])
    key_weights = key_weights * scoring.gains(keys @ q)  # [keys]
    ports = HeadProjections(transformer, layer)
    score_diff = float(key_weights @ keys @ q)
    query_direction = (key_weights @ keys)[None]
    key_directions = key_weights[:, None] * q
    query_shares = yield from _shares(trace, ports, head, Port.QUERY, query_direction, query)
    key_shares = yield from _shares(trace, ports, head, Port.KEY, key_directions, span.start)
    return ScoreSources(score_diff, query_shares, key_shares)


def _key_coefficients(
    scoring: Scoring, query: int, key: int, versus: int | None
) -> dict[int, float]:
    """Returns each score's coefficient in the difference: 1 for `key`, negative for the rest."""
    scoring.check_sees(query, key)
    if versus is not None:
        scoring.check_sees(query, versus)
    visible = scoring.visible_keys(query)
    if versus == key:
        raise HeadscopeError("A key has no lead over itself. Compare it with another.")
    if len(visible) == 1:
        raise HeadscopeError("This token sees only itself, so it has no choice. Pick a later one.")
    if versus is not None:
        others = [versus]
    else:
        others = [position for position in visible if position not in (key, 0)] or [0]
    return {key: 1.0} | dict.fromkeys(others, -1 / len(others))


def _shares(
    trace: Trace, ports: HeadProjections, head: Head, port: Port, directions: Tensor, first: int
) -> Work[Shares]:
    """Splits the score difference among the parts of the residual that a query or key port reads.

    `directions` is [tokens, d_head]. The difference is its dot product with the port's vectors,
    from position `first` on.
    """
    transformer = trace.model.transformer
    config = trace.model.config
    layer, head_index = head
    parameters = transformer.parameters
    stop = first + len(directions)
    residual = trace.resid(layer, first, stop)
    projection = ports.projection(head_index, port)

    # Take the directions back from the dot product to the residual stream. Whatever is added on
    # the way counts as bias.
    directions = transformer.apply_rotary(layer, directions, first, direction=-1)
    port_norm = ports.norm(port)
    input_norm = ports.block.norm
    bias = _dot(directions, port_norm.shift if port_norm else None)
    projected = ports.project(head_index, port, residual)
    directions = pull_back_direction(config, port_norm, directions, projected)
    bias += _dot(directions, projection.bias)
    directions = directions @ projection.matrix
    bias += _dot(directions, input_norm.shift if input_norm else None)
    directions = pull_back_direction(config, input_norm, directions, residual)  # [tokens, d_model]

    ids = torch.tensor(trace.ids[first:stop], device=transformer.device)
    shares: Shares = {"token": _dot(directions, transformer.embed_tokens(ids))}
    if parameters.position_embedding is not None:
        shares["position"] = _dot(directions, parameters.position_embedding[first:stop])
    for earlier_layer in range(layer):
        *heads, mlp, output_bias = project_layer_outputs(
            trace, earlier_layer, directions, first
        ).tolist()
        shares |= {(earlier_layer, n): share for n, share in enumerate(heads)}
        if config.d_mlp:
            shares[mlp_name(earlier_layer)] = mlp
        bias += output_bias
        yield Progress(Message("Tracing the sources"))
    return shares | {"bias": bias}


def _dot(directions: Tensor, vectors: Tensor | None) -> float:
    return 0.0 if vectors is None else float((directions * vectors).sum())
