"""Writes a script that computes the chosen head in plain torch, as a textbook would."""

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports.script import subject, table_code, traces, with_imports
from headscope.models.core.config import Rotary
from headscope.models.designs.design import Design, input_rows, words_of

UNMASKED = "# This is the head without its own mask."


def textbook(frame: Frame) -> str:
    if designs := frame.opened.about.designs:
        return _of_design(frame, designs[frame.state.head[1]])
    config = frame.opened.config
    parts = frame.opened.parts
    head = frame.state.head
    scoring = frame.scoring

    def normed(name: str, part: str) -> list[str]:
        if f"{part}_scale" not in parts:
            return []
        shift = f'w["{part}_shift"]' if f"{part}_shift" in parts else None
        rest = f"{shift}, " if config.norm == "layer" else ""
        given = f'{name}, {name}.shape[1:], w["{part}_scale"], {rest}{config.epsilon}'
        return [f"{name} = torch.{config.norm}_norm({given})"]

    def projected(name: str, part: str) -> list[str]:
        bias = f' + w["b_{part}"]' if f"b_{part}" in parts else ""
        return [f'{name} = x @ w["W_{part}"]{bias}', *normed(name, part)]

    lines = [
        *traces(frame),
        f"w = model.head_parameters({head})",
        f"x = torch.tensor({subject(frame)}.residual({head[0]}))  # [tokens, width]",
        "",
        *normed("x", "norm"),
        *projected("queries", "query"),
        *projected("keys", "key"),
        *projected("values", "value"),
        "positions = torch.arange(len(x))",
        *(_turning(rotary) if (rotary := config.rotary_of(head[0])) else []),
        f"scores = queries @ keys.T / {scoring.divisor}",
        "distance = positions[:, None] - positions",
        "unseen = distance < 0"
        if scoring.window is None
        else f"unseen = (distance < 0) | (distance >= {scoring.window})",
        "grid = scores.masked_fill(unseen, -torch.inf).softmax(dim=-1)",
        "context = grid @ values",
        "print(grid)",
    ]
    if frame.masks.on(head):
        lines.append(UNMASKED)
    return "import torch\n" + with_imports(lines)


def _of_design(frame: Frame, design: Design) -> str:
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
        "scores = queries @ keys.T" + " / keys.shape[1] ** 0.5" * design.scaled,
        *["future = torch.ones_like(scores).triu(diagonal=1).bool()"] * design.causal,
        *["scores = scores.masked_fill(future, -torch.inf)"] * design.causal,
        "grid = scores.softmax(dim=-1)",
        "context = grid @ values",
        "print(grid)",
        *[UNMASKED] * bool(frame.masks.on(frame.state.head)),
    ]
    return "\n".join([*lines, ""])


def _turning(rotary: Rotary) -> list[str]:
    first, second = ("0::2", "1::2") if rotary.interleaved else (":n", "n : 2 * n")
    return [
        'angles = positions[:, None] * w["speeds"]  # pairs of dimensions turn, by position',
        "cos, sin, n = angles.cos(), angles.sin(), angles.shape[1]",
        "for v in (queries, keys):",
        f"    a, b = v[:, {first}], v[:, {second}]",
        f"    v[:, {first}], v[:, {second}] = a * cos - b * sin, b * cos + a * sin",
    ]
