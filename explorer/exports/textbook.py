"""Writes a script that computes the chosen head in plain torch, as a textbook would."""

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports.script import (
    setup_lines,
    shown_trace_name,
    table_code,
    with_imports,
)
from headscope.models.core.config import Rotary
from headscope.models.designs.design import Design, input_rows, words_of

UNMASKED_COMMENT = "# This is the head without its own mask."


def textbook(frame: Frame) -> str:
    """Returns a script that computes the chosen head's attention and context vectors."""
    head = frame.state.head
    layer, head_index = head
    if designs := frame.model_info.metadata.designs:
        return _design_script(frame, designs[head_index])
    config = frame.model_info.config
    config.check_shows_blocks()
    parameter_names = frame.model_info.parts
    scoring = frame.scoring

    def norm_lines(name: str, part: str) -> list[str]:
        if f"{part}_scale" not in parameter_names:
            return []
        arguments = [name, f"{name}.shape[1:]", f'w["{part}_scale"]']
        if config.norm == "layer":
            has_shift = f"{part}_shift" in parameter_names
            arguments.append(f'w["{part}_shift"]' if has_shift else "None")
        arguments.append(str(config.epsilon))
        return [f"{name} = torch.{config.norm}_norm({', '.join(arguments)})"]

    def projection_lines(name: str, part: str) -> list[str]:
        bias = f' + w["b_{part}"]' if f"b_{part}" in parameter_names else ""
        return [f'{name} = x @ w["W_{part}"]{bias}', *norm_lines(name, part)]

    lines = [
        *setup_lines(frame),
        f"w = model.head_parameters({head})",
        f"x = torch.tensor({shown_trace_name(frame)}.residual({layer}))  # [tokens, width]",
        "",
        *norm_lines("x", "norm"),
        *projection_lines("queries", "query"),
        *projection_lines("keys", "key"),
        *projection_lines("values", "value"),
        "positions = torch.arange(len(x))",
    ]
    if rotary := config.rotary_of(layer):
        lines += _rotary_lines(rotary)
    unseen = "distance < 0"
    if scoring.window is not None:
        unseen = f"(distance < 0) | (distance >= {scoring.window})"
    if memory := scoring.memory:
        unseen = f"({unseen}) | ((distance >= {memory.last}) & (positions >= {memory.first}))"
    lines += [
        f"scores = queries @ keys.T / {scoring.divisor}",
        "distance = positions[:, None] - positions",
        f"unseen = {unseen}",
        "grid = scores.masked_fill(unseen, -torch.inf).softmax(dim=-1)",
        "context = grid @ values",
        "print(grid)",
    ]
    if frame.masks.on(head):
        lines.append(UNMASKED_COMMENT)
    return "import torch\n" + with_imports(lines)


def _design_script(frame: Frame, design: Design) -> str:
    """Returns a script that holds a hand-made head's numbers, and so needs nothing but torch."""
    words = words_of(frame.tokens)
    inputs = table_code(input_rows(design, words))
    lines = [
        "import torch",
        "",
        f"tokens = {words!r}",
        f"x = torch.tensor({inputs}).float()  # their input embeddings",
        *(
            f"W_{name} = torch.tensor({table_code(getattr(design, name))}).float()"
            for name in ("query", "key", "value")
        ),
        "",
        "queries, keys, values = x @ W_query, x @ W_key, x @ W_value",
    ]
    if design.scaled:
        lines.append("scores = queries @ keys.T / keys.shape[1] ** 0.5")
    else:
        lines.append("scores = queries @ keys.T")
    if design.causal:
        lines += [
            "future = torch.ones_like(scores).triu(diagonal=1).bool()",
            "scores = scores.masked_fill(future, -torch.inf)",
        ]
    lines += [
        "grid = scores.softmax(dim=-1)",
        "context = grid @ values",
        "print(grid)",
    ]
    if frame.masks.on(frame.state.head) or frame.masks.memory:
        lines.append(UNMASKED_COMMENT)
    return "\n".join([*lines, ""])


def _rotary_lines(rotary: Rotary) -> list[str]:
    """Returns script lines that apply the rotary embedding to the queries and keys."""
    # These slices select the first and the second dimension of each rotated pair.
    first = "0::2" if rotary.interleaved else ":n"
    second = "1::2" if rotary.interleaved else "n : 2 * n"
    return [
        'angles = positions[:, None] * w["speeds"]  # pairs of dimensions turn, by position',
        "cos, sin, n = angles.cos(), angles.sin(), angles.shape[1]",
        "for v in (queries, keys):",
        f"    a, b = v[:, {first}], v[:, {second}]",
        f"    v[:, {first}], v[:, {second}] = a * cos - b * sin, b * cos + a * sin",
    ]
