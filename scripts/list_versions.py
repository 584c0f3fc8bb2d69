"""Writes the versions in this environment into versions/libraries.txt, which run.py installs.

To move on to newer ones: delete .venv, run `.ci/run` with HEADSCOPE_NEWEST=1, and then this.
A library that is not installed here, since only another system needs it, keeps its line.
"""

import re
from importlib.metadata import distributions
from pathlib import Path

PATH = Path(__file__).parents[1] / "versions" / "libraries.txt"
HEADER = "# The versions that are tested. scripts/list_versions.py writes this list."
UNLISTED = "headscope", "torch"  # torch differs between systems, and has a list of its own


def main() -> None:
    lines = PATH.read_text("utf-8").splitlines()
    versions = dict(line.split("==") for line in lines if not line.startswith("#"))
    for package in distributions():
        versions[re.sub(r"[-_.]+", "-", package.name).lower()] = package.version
    pins = [f"{name}=={versions[name]}" for name in sorted(versions) if name not in UNLISTED]
    PATH.write_text("\n".join([HEADER, *pins, ""]), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
