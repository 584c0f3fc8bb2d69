"""The words and the vectors of each step inside the open layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.views.layers.way import Step, steps_of_layer
from headscope.language import tr
from headscope.models.assumptions import Activation
from headscope.widgets.charts.block_figure import BlockData, Card, Wiring

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import ModelInfo
    from headscope.models.analysis.attribution.layers import Inside

ACTIVATION_NAMES = {
    Activation.GELU: "GELU",
    Activation.GELU_TANH: "GELU",
    Activation.RELU: "ReLU",
    Activation.SILU: "SiLU",
}


def block_data(info: ModelInfo, inside: Inside) -> BlockData:
    origin = tr("from the embedding")
    if inside.layer:
        origin = tr("from layer {layer}", layer=inside.layer - 1)
    return BlockData([card(info, inside, step) for step in steps_of_layer(info.config)], origin)


def card(info: ModelInfo, inside: Inside, step: Step) -> Card:
    config = info.config
    steps = inside.steps
    width = f"{config.d_model:,}"
    match step:
        case Step.NORM:
            sentence = tr("A copy of the vector is brought to a standard size.")
            return Card(tr("Norm"), sentence, width, steps.normed, Wiring.BRANCH)
        case Step.HEADS:
            return Card(
                tr("The heads, side by side") if config.n_heads > 1 else tr("The one head"),
                tr("Each mixes the values of the tokens that it looks at."),
                f"{config.n_heads} × {config.d_value}",
                inside.heads.flatten(),
                Wiring.BRANCH if config.norm == "none" else Wiring.NEXT,
                "value",
                config.n_heads,
            )
        case Step.OUTPUT:
            return Card(
                _with_norm(tr("× output matrix"), inside),
                tr("One matrix makes one change out of all of them."),
                f"{inside.heads.size:,} → {width}",
                steps.attention,
                Wiring.NEXT,
            )
        case Step.ADD_HEADS:
            sentence = tr("That change is added to the token's own vector.")
            return Card(
                tr("Addition"), sentence, width, inside.entering + steps.attention, Wiring.SUM
            )
        case Step.WIDEN:
            return _widening(info, inside)
        case Step.NARROW:
            return Card(
                _with_norm(tr("MLP: narrow again"), inside),
                tr("Each of those numbers adds a direction of its own."),
                f"{config.d_mlp:,} → {width}",
                steps.mlp,
                Wiring.NEXT,
            )
        case Step.ADD_MLP:
            sentence = tr("The MLP's change is added too, and it goes on.")
            return Card(tr("Addition"), sentence, width, inside.leaving, Wiring.SUM)
        case _:
            sentence = tr("Heads and MLP worked at once. Both are added.")
            return Card(tr("Add both"), sentence, width, inside.leaving, Wiring.SUM)


def _with_norm(title: str, inside: Inside) -> str:
    return tr("{step}, norm", step=title) if inside.has_output_norms else title


def _widening(info: ModelInfo, inside: Inside) -> Card:
    config = info.config
    hidden = inside.steps.hidden
    activation = ACTIVATION_NAMES[config.activation]
    if config.gated:
        title = tr("MLP: norm, widen, {activation} gate", activation=activation)
        sentence = tr("It reads this token alone. One half gates the other.")
        shape = f"{config.d_model:,} → 2 × {config.d_mlp:,} → {config.d_mlp:,}"
    else:
        title = tr("MLP: norm, widen, {activation}", activation=activation)
        sentence = tr(
            "It reads this token alone. {count:,} are above 0.",
            count=int((hidden > 0).sum()),
        )
        shape = f"{config.d_model:,} → {config.d_mlp:,}"
    return Card(title, sentence, shape, hidden, Wiring.BESIDE if config.parallel else Wiring.BRANCH)
