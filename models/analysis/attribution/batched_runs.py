"""Many runs, each with one thing changed.

A layer's runs go in batches, resumed at that layer and at the first token that they change, and
read only where the answer comes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from headscope.models.analysis.metric import Branch, Ends, Metric
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.hooks import Edit
from headscope.models.core.network import Start
from headscope.models.limits import BATCH_TOKENS
from headscope.models.runs.trace import Array, as_array
from headscope.models.work import Progress, Work


@dataclass(frozen=True)
class Sweep:
    """A table of runs, with a row for each layer."""

    metric: Metric
    progress_text: str
    first_changed: Sequence[int]  # each column's first token that may change, in rising order
    columns_by_layer: Sequence[list[int]]  # the cells to run
    # For some columns of a layer: the residual stream that a branch starts from, and its edit.
    starts: Mapping[Branch, Callable[[int, list[int]], tuple[Tensor, Edit]]]

    def effects(self) -> Work[Array]:
        """Returns [layers, columns]: the change in the metric. Layers not yet reached are NaN."""
        n_layers = len(self.columns_by_layer)
        effects = np.full((n_layers, len(self.first_changed)), np.nan, np.float32)
        baseline = float(self.metric.read_out([branch.end for branch in self.starts]))
        blocks_by_layer = [
            len(columns) * (n_layers - layer) for layer, columns in enumerate(self.columns_by_layer)
        ]
        n_blocks = sum(blocks_by_layer) or 1
        blocks_done = 0.0

        def record(layer: int, columns: list[int], ends: Ends) -> None:
            effects[layer, columns] = as_array(self.metric.read_out(ends)) - baseline

        for layer in reversed(range(n_layers)):  # the last layer is the quickest
            effects[layer] = 0
            for n_runs in self.run_layer(layer, record):
                blocks_done += n_runs
                yield Progress(self.progress_text, blocks_done / n_blocks)
            if layer > 0:
                yield Progress(self.progress_text, blocks_done / n_blocks, effects.copy())
        return effects

    def run_layer(
        self, layer: int, record: Callable[[int, list[int], Ends], None]
    ) -> Iterator[float]:
        """Yields after each block how many runs it served. `record` gets each finished batch."""
        network = self.metric.model.network
        n_tokens = max(branch.stop for branch in self.starts)
        columns = self.columns_by_layer[layer]
        while columns:
            n_past = self.first_changed[columns[0]]
            batch_size = network.batch_size(BATCH_TOKENS, n_tokens, n_past)
            batch = columns[:batch_size]
            columns = columns[batch_size:]
            ends = []
            for branch, start_batch in self.starts.items():
                ids = branch.trace.id_batch(branch.stop, len(batch))
                x, edit = start_batch(layer, batch)
                start = Start(layer, x[:, n_past:], SharedPrefix(branch.trace, n_past))
                for x in network.outputs(ids, edit, start, branch.position):  # noqa: B007
                    yield len(batch) / len(self.starts)
                ends.append(branch.end_of(x))
            record(layer, batch, ends)
