"""Let GPT-2 go on with a text, untouched and then with one head masked in two ways."""

import sys

from headscope.models import load

if hasattr(sys.stdout, "reconfigure"):  # on Windows, a file would not take every token
    sys.stdout.reconfigure(encoding="utf-8")

TEXT = "Monday, Tuesday, Wednesday, Thursday,"

model = load("gpt2")
for name, masks in {
    "untouched": {},
    "head 0.10 zeroed": {(0, 10): "zero"},
    "head 0.10 at its mean": {(0, 10): "mean"},
}.items():
    print(f"{name}: {model.generate(TEXT, 6, masks=masks).text!r}")
