"""What run.py installs, and how it hands over to the app."""

import re
import runpy
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run_py():
    """Its own globals, in which a test can replace whatever would install."""
    names = runpy.run_path(str(ROOT / "run.py"))["main"].__globals__
    names["WANTS_NEWEST"] = False
    return names


def on(platform):
    return SimpleNamespace(**vars(sys) | {"platform": platform})


def pip_that_can(works):
    def succeeds(*command, quiet=False):
        verb, *rest = map(str, command[3:])
        if verb == "index":
            return f"index {rest[1]}" in works
        what = "headscope" if "--editable" in rest else "torch"
        is_tested = "--requirement" in rest or "--constraint" in rest
        return "tested " * is_tested + what + " from its makers" * ("--index-url" in rest) in works

    return succeeds


@pytest.mark.parametrize(
    ("platform", "works", "says", "fails_with"),
    [
        ("linux", {"tested torch from its makers"}, "", None),
        ("linux", {"torch from its makers"}, "the newest follows", None),
        ("linux", {"index torch", "torch"}, "several GB", None),
        ("win32", {"tested torch"}, "", None),
        ("win32", {"index torch", "torch"}, "the newest follows", None),
        ("linux", {"index pip", "index PySide6-Essentials"}, "newest", "torch cannot be had for"),
        ("darwin", set(), "newest", "PIP_INDEX_URL"),
    ],
)
def test_it_finds_a_torch_or_names_the_cause(capsys, run_py, platform, works, says, fails_with):
    run_py.update(succeeds=pip_that_can(works), sys=on(platform))
    with pytest.raises(SystemExit, match=fails_with) if fails_with else nullcontext():
        run_py["provide_torch"]()
    said = capsys.readouterr().err
    assert says in said and bool(said) == bool(says)


@pytest.mark.parametrize("has_tested", [True, False])
def test_it_says_so_if_it_cannot_have_the_tested_libraries(capsys, run_py, has_tested):
    run_py["succeeds"] = pip_that_can({"tested headscope" if has_tested else "headscope"})
    run_py["provide_headscope"](testing=False)
    assert ("the newest follow" in capsys.readouterr().err) != has_tested


def test_everything_that_is_needed_has_a_tested_version_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    needed = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    needed += [x for extra in project["project"]["optional-dependencies"].values() for x in extra]
    lists = "".join(path.read_text("utf-8") for path in (ROOT / "versions").iterdir())
    pins = re.findall(r"(?m)^([\w-]+)==([\w.+]+)", lists)
    for requirement in map(Requirement, needed):
        versions = [x for name, x in pins if name == canonicalize_name(requirement.name)]
        assert versions and all(x in requirement.specifier for x in versions), requirement
    assert "://" not in lists


@pytest.mark.linux("symbolic links")
@pytest.mark.parametrize("had_one", [True, False])
def test_on_a_mac_the_environment_is_where_icloud_hides_nothing(run_py, tmp_path, had_one):
    def succeeds(*command, quiet=False):
        return command[0] == "chflags" or subprocess.call([*command, "--without-pip"]) == 0

    venv = tmp_path / ".venv"
    run_py.update(ROOT=tmp_path, VENV=venv, succeeds=succeeds)
    if had_one:
        run_py["make_environment"]()
    for _ in range(2):
        run_py["keep_out_of_icloud"]()
    if not had_one:
        run_py["make_environment"]()
    assert (venv / "pyvenv.cfg").resolve(strict=True) == tmp_path / "venv.nosync" / "pyvenv.cfg"


@pytest.mark.linux("signals to a group of processes")
def test_ctrl_c_leaves_the_app_the_time_to_save():
    app = """
import os, signal, time
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
time.sleep(0.6)
print("saved")
"""
    code = f"import runpy, sys; wait_for = runpy.run_path({str(ROOT / 'run.py')!r})['wait_for']\n"
    code += f"sys.exit(wait_for([sys.executable, '-c', {app!r}]))"
    said = subprocess.check_output([sys.executable, "-c", code], start_new_session=True, text=True)
    assert said == "saved\n"
