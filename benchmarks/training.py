"""Whether the tiny models learn, on seeds 0 to 9, and how fast: docs/training.md.

.venv/bin/python benchmarks/training.py
"""

from functools import partial
from statistics import median

from timing import against, header, medians, ms, row, seconds

from headscope.models import ablation_effects, load, train_tiny
from headscope.models.training.run import TrainingRun

DRINK = "When Mary and John went to the store, John gave a drink to"


def usual_route(run: TrainingRun) -> list[float]:
    """The accuracy with each usual head zeroed, if the run has them."""
    telling, previous = run.training.result
    heads = [telling, previous] if run.recipe.task == "copy" else [telling]
    return [each.without for each in heads] if all(heads) else []


def report(task: str, layers: int, bar: float, wanted: str) -> None:
    runs = [train_tiny(task, layers=layers, seed=seed) for seed in range(10)]
    passed = [run for run in runs if run.accuracy[-1] > bar]
    steps = [next(n for n, x in zip(r.steps, r.accuracy, strict=True) if x > bar) for r in passed]
    routes = list(filter(None, map(usual_route, passed)))
    row(
        f"{task}, {layers}",
        " ".join(f"{100 * run.accuracy[-1]:.0f}" for run in runs),
        f"{len(passed)} over {bar:.0%} ({wanted})",
        f"{median(steps):.0f}" if steps else "–",
        len(routes),
        sum(max(route) < 0.75 for route in routes),
    )


def main() -> None:
    first = seconds(partial(train_tiny, "copy"))
    header(
        "Task, layers", "Accuracy, in %", "Seeds (target)", "Median step", "Usual heads", "Needed"
    )
    report("copy", 2, 0.9, "8 or more")
    report("copy", 1, 0.5, "none")
    report("article", 1, 0.95, "8 or more")

    sweep = partial(ablation_effects, load("gpt2").run(DRINK), " Mary", " John")
    works = {task: partial(train_tiny, task) for task in ("copy", "article")}
    times = medians(works | {"sweep": sweep}, rounds=3)
    header("A default run", "Ours", "A sweep of GPT-2", "Ratio")
    for name, taken in [
        *((task, times[task]) for task in works),
        ("copy, a process's first", first),
    ]:
        row(name, ms(taken), ms(times["sweep"]), against(taken / times["sweep"], 3, at_most=True))


if __name__ == "__main__":
    main()
