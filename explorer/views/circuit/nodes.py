"""Tells a circuit's MLPs from its heads. Imports neither Qt nor torch."""

from headscope.models.core.config import Config
from headscope.models.heads import Head, Node


def is_mlp(part: Head | Node, config: Config) -> bool:
    """Whether a node, or a cell of a table of heads, is an MLP: one past its layer's last head."""
    _, head, *_ = part
    return head == config.n_heads
