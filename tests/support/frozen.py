"""Files that earlier releases saved. Add to them, and never change one."""

from pathlib import Path

FROZEN = Path(__file__).parents[1] / "frozen"
VERSION_1 = FROZEN / "version-1.headscope"
