"""Print, for each token of a sentence, the token that one head of GPT-2 attends to most."""

import sys

from headscope.models import load

if hasattr(sys.stdout, "reconfigure"):  # on Windows, a file would not take every token
    sys.stdout.reconfigure(encoding="utf-8")

HEAD = 4, 11  # layer 4, head 11

trace = load("gpt2").run("The fat cat sat on the mat")
for query, weights in zip(trace.labels, trace.attention(HEAD), strict=True):
    print(f"{query:>8} -> {trace.labels[weights.argmax()]:<8} {weights.max():.2f}")
