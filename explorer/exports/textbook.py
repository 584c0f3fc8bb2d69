"""Writes a script that computes the chosen head in plain torch, as a textbook would."""

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports.script import subject, traces, with_imports


def textbook(frame: Frame) -> str:
    config, parts, head = frame.opened.config, frame.opened.parts, frame.state.head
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
        *(_TURN if "speeds" in parts else []),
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
        lines.append("# This is the head without its own mask.")
    return "import torch\n" + with_imports(lines)


_TURN = [
    'angles = positions[:, None] * w["speeds"]  # pairs of dimensions turn, by position',
    "cos, sin, n = angles.cos(), angles.sin(), angles.shape[1]",
    "for v in (queries, keys):",
    "    a, b = v[:, :n], v[:, n : 2 * n]",
    "    v[:, : 2 * n] = torch.cat([a * cos - b * sin, b * cos + a * sin], dim=1)",
]
