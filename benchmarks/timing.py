"""What the benchmarks share: texts, interleaved timing, and rows of a Markdown table."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from headscope.models.runs.model import Model

TEXTS = Path(__file__).with_name("texts")


def text_of_length(model: Model, tokens: int) -> str:
    """Prose that is this many tokens long, the start token included."""
    prose = (TEXTS / "fiction.txt").read_text(encoding="utf-8") * 2
    spans = model.tokenize(prose, start_token=True).spans
    return prose[: spans[tokens - 1][1]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(works: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each in turn, round after round, so that a busy machine slows them all alike."""
    times = [[seconds(work) for work in works.values()] for _ in range(rounds + 1)]
    columns = zip(*times[1:], strict=True)  # the first round warms up
    return dict(zip(works, map(statistics.median, columns), strict=True))


def ms(time: float) -> str:
    return f"{time * 1000:,.0f} ms"


def against(ratio: float, target: float, *, at_most: bool = False) -> str:
    met = ratio <= target if at_most else ratio >= target
    return f"{ratio:.2f}× ({'≤' if at_most else '≥'} {target:g}{'' if met else ', **missed**'})"


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
