"""Memory levels off, however many lengths of text are run."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import psutil
from headscope.models import load
from headscope.models.core.heap import release_freed_memory

def resident():
    release_freed_memory()
    return psutil.Process().memory_info().rss // 10**6

model = load("pythia-70m")
for count in range(2, 130):
    if count == 30:
        before = resident()
    model.run(range(count)).logits()
print(resident() - before)
"""


@pytest.mark.slow
def test_each_new_length_of_text_leaves_nothing_behind(real):
    real("pythia-70m")  # so that it is downloaded
    environment = {name: x for name, x in os.environ.items() if "CACHE_CAPACITY" not in name}
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)) < 40
