"""Opens the attention classes of chapter 3 of Raschka's book, each head as a Design.

They have matrices but no embeddings, so they get the six words of the chapter's example.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor, nn

from headscope.language import Message
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.designs.design import MAX_DIMENSIONS, Design, matrix, numbered
from headscope.models.designs.starts import BOOK
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.recorded import HEAD_COUNT_KEYS
from headscope.models.hand import build_model
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.own_pass import eval_mode
from headscope.models.runs.loaded import ModelMetadata
from headscope.models.runs.model import Model

TENSOR_NAME = re.compile(
    r"(?P<owner>(.+\.)?)(?P<part>W_query|W_key|W_value|out_proj|mask)(\.(?P<kind>weight|bias))?",
    re.IGNORECASE,
)
MATRICES = "w_query", "w_key", "w_value"
TOLERANCE = 1e-4  # relative to the largest output
HALF_PRECISION_TOLERANCE = 3e-2


def is_chapter_3(names: Iterable[str]) -> bool:
    """Whether some tensors are those of attention alone, with no embeddings around it."""
    return all(map(TENSOR_NAME.fullmatch, names))


def from_tensors(
    assembly: Assembly, tensors: Mapping[str, Tensor], n_heads: int | None = None
) -> Model:
    """Builds the model. `n_heads` is how many heads share each matrix, if a module has told it."""
    by_owner: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for match in filter(None, map(TENSOR_NAME.fullmatch, tensors)):
        name = match["part"].lower()
        if match["kind"] == "bias":
            name += ".bias"
        is_linear = match["kind"] == "weight"  # nn.Linear stores its matrix transposed
        tensor = tensors[match.string].detach().cpu().double()
        by_owner[match["owner"]][name] = tensor.t() if is_linear and tensor.ndim == 2 else tensor
    # A wrapper's own out_proj comes after its heads, and is left out like any other.
    attention_modules = [
        weights for weights in by_owner.values() if weights.keys() - {"out_proj", "out_proj.bias"}
    ]
    designs = [
        design
        for weights in attention_modules or by_owner.values()
        for design in _head_designs(assembly, weights, n_heads)
    ]
    kinds = {
        (design.dimensions, design.key_names, design.value_names, design.causal)
        for design in designs
    }
    if len(kinds) > 1:
        raise HeadscopeError(
            "The heads of {model} are not alike. Open one at a time.", model=assembly.title
        )
    return _model_from_designs(assembly, designs)


def from_module(assembly: Assembly, module: nn.Module, tensors: Mapping[str, Tensor]) -> Model:
    """Builds the model, with the `causal` and `scaled` that reproduce the module's output."""
    counts = (getattr(part, name, None) for part in module.modules() for name in HEAD_COUNT_KEYS)
    owners = {match["owner"] for match in map(TENSOR_NAME.fullmatch, tensors) if match}
    n_heads = None
    if len(owners) == 1:  # all the heads share the same matrices
        n_heads = next((count for count in counts if type(count) is int), None)
    designs = from_tensors(assembly, tensors, n_heads).metadata.designs
    inputs, module_outputs = _run_module(module, designs[0])
    out_proj = getattr(module, "out_proj", None)
    tolerance = TOLERANCE if inputs.itemsize > 2 else HALF_PRECISION_TOLERANCE
    for causal, scaled in product((designs[0].causal, not designs[0].causal), (True, False)):
        candidate = [replace(design, causal=causal, scaled=scaled) for design in designs]
        model = _model_from_designs(assembly, candidate)
        trace = model.run(" ".join(BOOK.words[: len(inputs)]))
        contexts = [torch.from_numpy(trace.context(head)) for head in model.config.all_heads]
        output = torch.cat(contexts, -1)
        if out_proj:
            with torch.no_grad():
                output = out_proj(output.to(inputs)).float().cpu()
        errors = (
            (output - expected).abs().max()
            for expected in module_outputs
            if expected.shape == output.shape
        )
        if any(error <= tolerance * output.abs().max() for error in errors):
            return model
    raise HeadscopeError(
        "{model} does not compute attention as the book's classes do: it gives other context "
        "vectors. Check its forward(), or give its state_dict() to skip the comparison.",
        model=assembly.title,
    )


def _model_from_designs(assembly: Assembly, designs: Iterable[Design]) -> Model:
    designs = tuple(designs)
    d_in = len([name for name in designs[0].dimensions if name != "bias"])
    remark = Message(
        "{model} has no words of its own, so it reads the book's six.", model=assembly.title
    )
    if d_in != 3:
        remark = Message(
            "{model} has no words of its own, so it reads the book's six, with their 3 numbers "
            "cut or padded with 0 to make {width}.",
            model=assembly.title,
            width=d_in,
        )
    model = build_model(
        ModelMetadata(assembly.title, designs=designs, remark=remark), assembly.device
    )
    assembly.check(model.config)
    return model


def _head_designs(
    assembly: Assembly, weights: Mapping[str, Tensor], n_heads: int | None
) -> list[Design]:
    """Returns one module's heads. Biases become a last dimension, which is 1 in every word."""
    if any(name not in weights or weights[name].ndim != 2 for name in MATRICES):
        raise HeadscopeError(
            "{model} needs three matrices: W_query, W_key and W_value.", model=assembly.title
        )
    d_in, d_out = weights["w_query"].shape
    has_bias = any(f"{name}.bias" in weights for name in MATRICES)
    dimensions = numbered("x", d_in)
    if has_bias:
        dimensions = (*dimensions, "bias")
    if len(dimensions) > MAX_DIMENSIONS:
        raise HeadscopeError(
            "{model} is attention alone, and reads {width} dimensions. By hand takes up to "
            "{max_dimensions}, a bias included. Make a smaller one, or open the whole "
            "GPTModel.",
            model=assembly.title,
            width=d_in,
            max_dimensions=MAX_DIMENSIONS,
        )
    if "out_proj" in weights and d_out > 1:
        n_heads = n_heads or assembly.options.n_heads
    else:
        n_heads = n_heads or 1
    if not n_heads:
        raise NeedsError(
            Setting.HEADS,
            Message(
                "{model} is the book's MultiHeadAttention, which does not record its head count. "
                "Give it with n_heads= or --n-heads.",
                model=assembly.title,
            ),
        )
    if any(weights[name].shape[1] % n_heads for name in MATRICES):
        raise NeedsError(
            Setting.HEADS,
            Message("{heads} heads cannot share a width of {total}.", heads=n_heads, total=d_out),
        )

    def split_heads(name: str) -> tuple[Tensor, ...]:
        bias = weights.get(f"{name}.bias", weights[name].new_zeros(weights[name].shape[1]))
        if bias.shape != weights[name].shape[1:]:
            raise HeadscopeError(
                "In {model}, a bias does not fit its matrix.", model=assembly.title
            )
        rows = torch.cat([weights[name], bias[None]]) if has_bias else weights[name]
        return rows.chunk(n_heads, dim=1)

    def resize(embedding: Sequence[float]) -> list[float]:
        padded = [*embedding, *[0] * d_in][:d_in]
        return [*padded, 1] if has_bias else padded

    embeddings = matrix(resize(embedding) for embedding in BOOK.embeddings)
    return [
        Design(
            words=BOOK.words,
            dimensions=dimensions,
            key_names=numbered("d", query.shape[1]),
            value_names=numbered("v", value.shape[1]),
            embeddings=embeddings,
            query=matrix(query.tolist()),
            key=matrix(key.tolist()),
            value=matrix(value.tolist()),
            causal="mask" in weights,
        )
        for query, key, value in zip(*map(split_heads, MATRICES), strict=True)
    ]


def _run_module(module: nn.Module, design: Design) -> tuple[Tensor, list[Tensor]]:
    """Returns the book's words as the module takes them, and its float32 outputs for them."""
    d_in = len([name for name in design.dimensions if name != "bias"])
    n_ctx = min(
        (len(buffer) for buffer in module.buffers() if buffer.ndim == 2), default=len(BOOK.words)
    )
    inputs = torch.tensor(design.embeddings)[:n_ctx, :d_in].to(next(module.parameters()))
    outputs = []
    failure = None
    # The chapter's first classes take no batch, and the later ones do.
    for module_input in (inputs, inputs[None]):
        try:
            with eval_mode(module), torch.no_grad():
                outputs.append(module(module_input).reshape(len(inputs), -1).float().cpu())
        except Exception as error:  # the user's own code may raise anything
            failure = error
    if outputs or not failure:
        return inputs, outputs
    raise HeadscopeError(
        "The module could not be run on the book's words ({reason}). Give its state_dict() to "
        "skip the comparison.",
        reason=first_line(failure),
    ) from failure
