"""The stops on a token's way up a model: its embedding, each step of each layer, and the top."""

from enum import Enum, auto
from typing import NamedTuple

from headscope.explorer.document.state import State
from headscope.explorer.views.layers.choices import LayersChoices
from headscope.models.core.config import Config


class Step(Enum):
    """One thing that happens to a token's vector."""

    EMBEDDING = auto()
    NORM = auto()
    HEADS = auto()
    OUTPUT = auto()
    ADD_HEADS = auto()
    WIDEN = auto()
    NARROW = auto()
    ADD_MLP = auto()
    ADD_BOTH = auto()  # in a parallel block
    TOP = auto()


class Stop(NamedTuple):
    """A step, in the layer that is open for it."""

    layer: int
    step: Step


def steps_of_layer(config: Config) -> list[Step]:
    attention = [Step.HEADS, Step.OUTPUT]
    if config.norm != "none":
        attention.insert(0, Step.NORM)
    if not config.d_mlp:
        return [*attention, Step.ADD_HEADS]
    if config.parallel:
        return [*attention, Step.WIDEN, Step.NARROW, Step.ADD_BOTH]
    return [*attention, Step.ADD_HEADS, Step.WIDEN, Step.NARROW, Step.ADD_MLP]


def whole_way(config: Config) -> list[Stop]:
    steps = steps_of_layer(config)
    in_layers = (Stop(layer, step) for layer in range(config.n_layers) for step in steps)
    return [Stop(0, Step.EMBEDDING), *in_layers, Stop(config.n_layers - 1, Step.TOP)]


def current_stop(state: State, config: Config) -> Stop | None:
    """Returns where Play is. Opening another layer leaves it."""
    index = state.of(LayersChoices).stop
    way = whole_way(config)
    if index is None or index >= len(way) or way[index].layer != state.head[0]:
        return None
    return way[index]
