"""Turns designs into a real model, which the one forward pass runs like any other."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Parameters
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.core.transformer import Transformer
from headscope.models.designs.design import (
    MAX_POSITIONS,
    SPECIAL_TOKENS,
    TITLE,
    Design,
    Matrix,
    matrix,
    numbered,
)
from headscope.models.errors import HeadscopeError, brief
from headscope.models.runs.loaded import DimensionNames, ModelMetadata
from headscope.models.runs.model import Model
from headscope.models.tokenizers.labels import START_LABEL
from headscope.models.tokenizers.words import START, WordTokenizer

N_RANDOM_TEXTS = 100  # made of the design's own words, to stand in for the reference text
TEXT_LENGTH = 8


def by_hand(
    words: Mapping[str, ArrayLike],
    W_query: ArrayLike,  # noqa: N803 (as the books write them)
    W_key: ArrayLike,  # noqa: N803
    W_value: ArrayLike,  # noqa: N803
    *,
    positions: ArrayLike | None = None,
    causal: bool = True,
    scaled: bool = True,
) -> Model:
    """Returns a model of one head, made of exactly these numbers.

    `words` maps each word to its embedding, of D numbers. `positions`, [context, D], is added to
    those. The matrices are [D, d], and values may have another d than queries and keys.
    """
    if not (isinstance(words, Mapping) and words and all(isinstance(word, str) for word in words)):
        raise HeadscopeError(
            "words must map each word to its embedding, not {words}.", words=brief(words)
        )
    embeddings = tuple(
        _read_matrix(Message("The embedding of {word}", word=repr(word)), embedding, ndim=1)[0]
        for word, embedding in words.items()
    )
    query = _read_matrix("W_query", W_query)
    value = _read_matrix("W_value", W_value)
    d_model = len(embeddings[0])
    is_transposed = len(query) != d_model and len(query[0]) == d_model
    if is_transposed:
        raise HeadscopeError(
            "W_query needs a row for each of the {count} dimensions. nn.Linear keeps its "
            "matrix turned over: give its .weight.T.",
            count=len(query[0]),
        )
    design = Design(
        words=tuple(words),
        dimensions=numbered("x", d_model),
        key_names=numbered("d", len(query[0])),
        value_names=numbered("v", len(value[0])),
        embeddings=embeddings,
        query=query,
        key=_read_matrix("W_key", W_key),
        value=value,
        positions=None if positions is None else _read_matrix("positions", positions),
        causal=bool(causal),
        scaled=bool(scaled),
    )
    return model_of(design)


def model_of(design: Design, device: torch.device | str = "cpu") -> Model:
    return build_model(ModelMetadata(TITLE, designs=(design,)), device)


@torch.inference_mode(False)  # or no gradient could pass through its tensors
@default_torch_settings()
def build_model(
    metadata: ModelMetadata, device: torch.device | str, output_names: Sequence[str] = ()
) -> Model:
    """Builds one layer from `about.designs`, a head from each. The first gives the words.

    The heads' context vectors, side by side, are added to the embedding from its first dimension
    on. With `output_names`, a name for each head, they go to new dimensions instead.
    """
    designs = metadata.designs
    first = designs[0]
    extra_dimensions = tuple(
        f"{output}: {name}" for output in output_names for name in first.value_names
    )
    words = first.plain_words
    d_input = len(first.dimensions)

    def zero_padded(rows: Sequence[Sequence[float]]) -> Tensor:
        padding = [0.0] * len(extra_dimensions)
        return torch.tensor([(*row, *padding) for row in rows], device=device)

    config = Config(
        n_layers=1,
        n_heads=len(designs),
        n_kv_heads=len(designs),
        d_model=d_input + len(extra_dimensions),
        d_head=len(first.key_names),
        d_value=len(first.value_names),
        d_mlp=0,
        vocab_size=len(SPECIAL_TOKENS) + len(words),
        n_ctx=len(first.positions) if first.positions else MAX_POSITIONS,
        start_id=START if START_LABEL in first.words else None,
        tied=False,
        norm="none",
        divisor=None if first.scaled else 1.0,
        causal=first.causal,
    )
    matrices = [design.query for design in designs]
    matrices += [design.key for design in designs]
    matrices += [design.value for design in designs]
    qkv = zero_padded([column for weights in matrices for column in zip(*weights, strict=True)])
    output = torch.eye(config.d_model, config.n_heads * config.d_value, device=device)
    if extra_dimensions:
        output = output.roll(d_input, 0)
    block = Block(None, Linear(qkv), Linear(output), mlp=None)
    tokens = zero_padded([first.embedding_of(word) for word in (*SPECIAL_TOKENS, *words)])
    positions = zero_padded(first.positions) if first.positions else None
    # Its predictions mean nothing. Words of one kind would tie, so earlier ones get higher logits.
    unembedding = tokens * torch.linspace(1, 0.9, len(tokens), device=device)[:, None]
    parameters = Parameters(tokens, positions, (block,), None, Linear(unembedding))

    key_names = {(0, head): design.key_names for head, design in enumerate(designs)}
    dimensions = DimensionNames(first.dimensions + extra_dimensions, key_names, first.value_names)
    tokenizer = WordTokenizer(words, () if metadata.built_as else _random_texts(words))
    metadata = replace(metadata, trained=False, dimensions=dimensions)
    return Model(Transformer(config, parameters), tokenizer, metadata)


def _random_texts(words: Sequence[str]) -> list[str]:
    rng = random.Random(0)
    return [" ".join(rng.choices(words, k=TEXT_LENGTH)) for _ in range(N_RANDOM_TEXTS)]


def _read_matrix(name: str, values: ArrayLike, ndim: int = 2) -> Matrix:
    """Reads a list, an array or a tensor as a matrix. A vector becomes its one row."""
    try:
        array = np.array(values.tolist() if isinstance(values, Tensor) else values, float)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        array = np.zeros(())
    if array.ndim != ndim or not array.size:
        if ndim == 2:
            kind = Message("a table of numbers, with rows of one length")
        else:
            kind = Message("a list of numbers")
        raise HeadscopeError(
            "{name} must be {kind}, not {given}.", name=name, kind=kind, given=brief(values)
        )
    return matrix(np.atleast_2d(array).tolist())
