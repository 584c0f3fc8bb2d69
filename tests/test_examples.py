"""The scripts under examples/ run, and print what they say they will."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "where_a_head_looks.py": ["·cat -> ·fat", "·mat -> ·the"],
    "heads_behind_an_answer.py": [" 9.9      +2.1"],
    "write_with_a_mask.py": ["Thursday, Friday, Saturday", "Thursday, Thursday"],
}


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(each.name for each in EXAMPLES.glob("*.py")))
def test_an_example(script, capsys):
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    printed = capsys.readouterr().out
    assert all(line in printed for line in PRINTS[script]), printed
