"""How much of an answer's chance is left when its links are muted, beside the brightest links.

.venv/bin/python benchmarks/links.py --model gpt2 --model smollm2-135m
"""

import argparse
import statistics
from pathlib import Path

from timing import header, row

from headscope.models import load
from headscope.models.analysis.attribution.explanation import ablate_links, explain_answer
from headscope.models.analysis.metric import Metric
from headscope.models.work import finish

LINKS = 20
PROMPTS = Path(__file__).with_name("prompts.txt")  # model-written, and fixed before the first run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", help="default: gpt2")
    for name in parser.parse_args().model or ["gpt2"]:
        model = load(name)
        left = []
        header(name, "Answer", f"Left by {LINKS} links", "Left by the brightest")
        for prompt in PROMPTS.read_text(encoding="utf-8").splitlines():
            trace = model.run(prompt)
            metric = Metric.of(trace, int(trace.logits().argmax()), None, -1)
            links = finish(explain_answer(trace, metric, LINKS, False)).links
            _, together, brightest = finish(ablate_links(trace, metric, links))
            left.append((together[-1] / together[0], brightest[-1] / brightest[0]))
            answer = f"{model.tokenizer.answers_label(metric.target)} {together[0]:.0%}"
            row(prompt, answer, *(f"{share:.1%}" for share in left[-1]))
        ours, control = map(statistics.median, zip(*left, strict=True))
        verdict = "under 10%" if ours < 0.1 else "**missed**: 10%"
        row("The median", "", f"{ours:.1%} ({verdict})", f"{control:.1%}")


if __name__ == "__main__":
    main()
