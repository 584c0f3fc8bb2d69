"""Opens the attention classes of chapter 3 of Raschka's book, each head as a design.

They have matrices and no words, so they read the chapter's own six.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor, nn

from headscope.language import Message
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.designs.design import MAX_DIMENSIONS, Design, matrix, numbered
from headscope.models.designs.starts import BOOK
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.recorded import HEAD_COUNTS
from headscope.models.hand import build_model
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.modules import evaluating
from headscope.models.runs.loaded import About
from headscope.models.runs.model import Model

NAME = re.compile(
    r"(?P<owner>(.+\.)?)(?P<part>W_query|W_key|W_value|out_proj|mask)(\.(?P<kind>weight|bias))?",
    re.IGNORECASE,
)
MATRICES = "w_query", "w_key", "w_value"
CLOSE = 1e-4  # as a share of the largest output
CLOSE_IN_16_BITS = 3e-2


def is_chapter_3(names: Iterable[str]) -> bool:
    """Whether some tensors are those of attention alone, with no embeddings around it."""
    return all(map(NAME.fullmatch, names))


def from_tensors(
    assembly: Assembly, tensors: Mapping[str, Tensor], heads: int | None = None
) -> Model:
    """Builds the model. `heads` is how many share each matrix, if a module has said so."""
    owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for found in filter(None, map(NAME.fullmatch, tensors)):
        name = found["part"].lower() + ".bias" * (found["kind"] == "bias")
        is_linear = found["kind"] == "weight"  # nn.Linear stores its matrix turned over
        tensor = tensors[found.string].detach().cpu().double()
        owners[found["owner"]][name] = tensor.t() if is_linear and tensor.ndim == 2 else tensor
    # A wrapper's own out_proj comes after its heads, and is left out like any other.
    classes = [own for own in owners.values() if own.keys() - {"out_proj", "out_proj.bias"}]
    designs = [x for own in classes or owners.values() for x in _designs(assembly, own, heads)]
    if len({(x.dimensions, x.key_names, x.value_names, x.causal) for x in designs}) > 1:
        raise HeadscopeError(
            "The heads of {model} are not alike. Open one at a time.", model=assembly.title
        )
    return _model(assembly, designs)


def from_module(assembly: Assembly, module: nn.Module, tensors: Mapping[str, Tensor]) -> Model:
    """Builds the model, with the switches under which it gives what the module gives."""
    counts = (getattr(each, name, None) for each in module.modules() for name in HEAD_COUNTS)
    is_shared = len({x["owner"] for x in map(NAME.fullmatch, tensors) if x}) == 1
    heads = next((count for count in counts if type(count) is int and is_shared), None)
    designs = from_tensors(assembly, tensors, heads).about.designs
    inputs, outputs = _their_outputs(module, designs[0])
    project = getattr(module, "out_proj", None)
    close = CLOSE if inputs.itemsize > 2 else CLOSE_IN_16_BITS
    for causal, scaled in product((designs[0].causal, not designs[0].causal), (True, False)):
        model = _model(assembly, [replace(x, causal=causal, scaled=scaled) for x in designs])
        trace = model.run(" ".join(BOOK.words[: len(inputs)]))
        ours = torch.cat([torch.from_numpy(trace.context(x)) for x in model.config.all_heads], -1)
        with torch.no_grad():
            ours = project(ours.to(inputs)).float().cpu() if project else ours
        gaps = ((ours - x).abs().max() for x in outputs if x.shape == ours.shape)
        if any(gap <= close * ours.abs().max() for gap in gaps):
            return model
    raise HeadscopeError(
        "{model} does not compute attention as the book's classes do: it gives other context "
        "vectors. Check its forward(), or give its state_dict() to skip the comparison.",
        model=assembly.title,
    )


def _model(assembly: Assembly, designs: Iterable[Design]) -> Model:
    designs = tuple(designs)
    width = len([name for name in designs[0].dimensions if name != "bias"])
    remark = Message(
        "{model} has no words of its own, so it reads the book's six.", model=assembly.title
    )
    if width != 3:
        remark = Message(
            "{model} has no words of its own, so it reads the book's six, with their 3 numbers "
            "cut or padded with 0 to make {width}.",
            model=assembly.title,
            width=width,
        )
    model = build_model(About(assembly.title, designs=designs, remark=remark), assembly.device)
    assembly.check(model.config)
    return model


def _designs(assembly: Assembly, own: Mapping[str, Tensor], heads: int | None) -> list[Design]:
    """Returns the heads of one class. Biases become a last dimension, which is 1 in every word."""
    if any(name not in own or own[name].ndim != 2 for name in MATRICES):
        raise HeadscopeError(
            "{model} needs three matrices: W_query, W_key and W_value.", model=assembly.title
        )
    width, outputs = own["w_query"].shape
    has_bias = any(f"{name}.bias" in own for name in MATRICES)
    if width + has_bias > MAX_DIMENSIONS:
        raise HeadscopeError(
            "{model} is attention alone, and reads {width} dimensions. By hand takes up to "
            "{max_dimensions}, a bias included. Make a smaller one, or open the whole "
            "GPTModel.",
            model=assembly.title,
            width=width,
            max_dimensions=MAX_DIMENSIONS,
        )
    if "out_proj" in own and outputs > 1 and not (heads := heads or assembly.given.n_heads):
        raise NeedsError(
            Setting.HEADS,
            Message(
                "{model} is the book's MultiHeadAttention, which does not record its head count. "
                "Give it with n_heads= or --n-heads.",
                model=assembly.title,
            ),
        )
    if any(own[name].shape[1] % (heads := heads or 1) for name in MATRICES):
        raise NeedsError(
            Setting.HEADS,
            Message("{heads} heads cannot share a width of {total}.", heads=heads, total=outputs),
        )

    def split(name: str) -> tuple[Tensor, ...]:
        bias = own.get(f"{name}.bias", own[name].new_zeros(own[name].shape[1]))
        if bias.shape != own[name].shape[1:]:
            raise HeadscopeError(
                "In {model}, a bias does not fit its matrix.", model=assembly.title
            )
        return torch.cat([own[name], bias[None][:has_bias]]).chunk(heads or 1, dim=1)

    embeddings = matrix((*(*row, *[0] * width)[:width], *[1] * has_bias) for row in BOOK.embeddings)
    return [
        Design(
            words=BOOK.words,
            dimensions=(*numbered("x", width), *["bias"] * has_bias),
            key_names=numbered("d", query.shape[1]),
            value_names=numbered("v", value.shape[1]),
            embeddings=embeddings,
            query=matrix(query.tolist()),
            key=matrix(key.tolist()),
            value=matrix(value.tolist()),
            causal="mask" in own,
        )
        for query, key, value in zip(*map(split, MATRICES), strict=True)
    ]


def _their_outputs(module: nn.Module, design: Design) -> tuple[Tensor, list[Tensor]]:
    """Returns the book's words as the module takes them, and its float32 outputs for them."""
    width = len([name for name in design.dimensions if name != "bias"])
    context = min((len(x) for x in module.buffers() if x.ndim == 2), default=len(BOOK.words))
    inputs = torch.tensor(design.embeddings)[:context, :width].to(next(module.parameters()))
    outputs = []
    failure = None
    for given in (inputs, inputs[None]):  # the first classes take no batch, and the later ones do
        try:
            with evaluating(module), torch.no_grad():
                outputs.append(module(given).reshape(len(inputs), -1).float().cpu())
        except Exception as error:  # the user's own code may raise anything
            failure = error
    if outputs or not failure:
        return inputs, outputs
    raise HeadscopeError(
        "The module could not be run on the book's words ({reason}). Give its state_dict() to "
        "skip the comparison.",
        reason=first_line(failure),
    ) from failure
