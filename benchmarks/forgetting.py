"""A run of the longest text with a short memory, beside the same run with none."""

from functools import partial

from timing import against, header, medians, ms, row, text_of_length
from torch.profiler import profile

from headscope.models.runs.model import Model


def report(model: Model) -> None:
    text = text_of_length(model, model.max_tokens)
    runs = {
        "short": partial(model.run, text, masks={"memory": (1, 63)}),
        "whole": partial(model.run, text),
    }
    times = medians(runs, rounds=3)
    peaks = [peak_bytes(run) for run in runs.values()]
    header(f"A run of {model.max_tokens:,} tokens", "Memory of 1 + 63", "Whole text", "Over that")
    row("Time", *map(ms, times.values()), against(times["short"] / times["whole"], 1, at_most=True))
    sizes = (f"{peak / 1e6:,.0f} MB" for peak in peaks)
    row("Tensors at their peak", *sizes, against(round(peaks[0] / peaks[1], 2), 1, at_most=True))


def peak_bytes(run: partial) -> int:
    with profile(profile_memory=True) as profiler:
        run()
    held = 0
    peak = 0
    for event in sorted(profiler.events(), key=lambda event: event.time_range.start):
        held += event.self_cpu_memory_usage
        peak = max(peak, held)
    return peak
