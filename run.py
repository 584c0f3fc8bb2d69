#!/usr/bin/env python3
"""Start headscope from a clone. The first run makes .venv and installs what it needs.

    python3 run.py [ARGUMENTS]        open the app; --help lists the arguments
    python3 run.py test [ARGUMENTS]   run about five minutes of tests; pytest gets the arguments
    python3 run.py test --all         add the slow ones, which need more models and programs

Uses only the standard library.
"""

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "headscope-installed"
PACKAGES = ("explorer", "language", "models", "widgets")

# On Linux, plain `torch` is a CUDA build of several gigabytes.
CPU_TORCH = "torch==2.13.0+cpu"
TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
COMPILED = ("torch", "PySide6-Essentials")  # they come late for a new Python

TEST_PROGRAMS = {
    "Xvfb": "xvfb",
    "chromium": "chromium",
    "xdotool": "xdotool",
    "pdftoppm": "poppler-utils",
    "rsvg-convert": "librsvg2-bin",
}
WINDOWLESS = ("--save", "--export", "--screenshot")  # --export-view starts as --export does


def say(message: str) -> None:
    print(f"run.py: {message}", file=sys.stderr, flush=True)


def succeeds(*command: object, quiet: bool = False) -> bool:
    """Whatever a command prints goes to stderr, which leaves stdout to the app."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    return subprocess.call([str(part) for part in command], stdout=output, stderr=output) == 0


def pip(*arguments: object, quiet: bool = False) -> bool:
    return succeeds(PYTHON, "-m", "pip", "install", *arguments, quiet=quiet)


def provide_system_packages(arguments: "list[str]", testing: bool) -> None:
    if sys.platform != "linux" or {"-h", "--help", "--version"} & set(arguments):
        return
    system = runpy.run_path(str(ROOT / "explorer" / "system.py"))
    all_tests = testing and "--all" in arguments
    windowed = not testing and not any(argument.startswith(WINDOWLESS) for argument in arguments)
    x11 = all_tests or (windowed and system["uses_x11"]() and "DISPLAY" in os.environ)
    missing = system["missing_libraries"](x11=x11)
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")) and system["is_debian"]():
        missing["a font"] = "fonts-dejavu-core"
    if all_tests and system["is_debian"]():
        missing.update({name: p for name, p in TEST_PROGRAMS.items() if not shutil.which(name)})
        if not any(Path("/usr/share/fonts").rglob("NotoSansCJK*")):
            missing["a Chinese font"] = "fonts-noto-cjk"
    if not missing:
        return
    if os.geteuid() == 0 and system["is_debian"]():
        say(f"installing {' '.join(missing.values())}")
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        succeeds("apt-get", "update", "-qq")
        if succeeds("apt-get", "install", "-qq", "--no-install-recommends", *missing.values()):
            return
    sys.exit(f"run.py: {system['how_to_install'](missing)}")


def provide_torch() -> None:
    """Installs the CPU build that is tested, or else the newest, or else what the index has."""
    from_makers = ("--retries", "1", "--index-url", TORCH_INDEX)
    if pip(CPU_TORCH, quiet=True) or any(pip(x, *from_makers) for x in (CPU_TORCH, "torch")):
        return
    if not is_offered("torch"):
        give_up("torch")
    say("PyTorch's own index has not served it, so the usual build follows. It takes several GB.")
    if not pip("torch"):
        give_up("torch")


def is_offered(package: str) -> bool:
    """Whether pip's index answers, and has a build of a package for this Python."""
    return succeeds(PYTHON, "-m", "pip", "index", "versions", package, quiet=True)


def give_up(package: str) -> None:
    """Exits with the cause of a failed installation: the connection, or this Python's version."""
    if not is_offered("pip"):
        sys.exit(
            f"run.py: could not install {package}, since pip's index does not answer. Check the "
            "connection, or set PIP_INDEX_URL to a mirror, and run this again."
        )
    if lacking := [name for name in COMPILED if not is_offered(name)]:
        version = ".".join(map(str, sys.version_info[:2]))
        sys.exit(
            f"run.py: {' and '.join(lacking)} cannot be had for Python {version} on this system. "
            "Delete .venv, and run this with an earlier Python, from 3.11 up."
        )
    sys.exit(f"run.py: could not install {package}. pip says why above.")


def provide_environment(testing: bool) -> None:
    """Install again only if pyproject.toml has changed, or the clone has moved."""
    version = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    installed = STAMP.read_text().split() if STAMP.exists() and PYTHON.exists() else []
    if version in installed and (not testing or "test" in installed):
        return
    say("setting up .venv, which takes a few minutes and about 1.5 GB the first time")
    has_pip = PYTHON.exists() and succeeds(PYTHON, "-m", "pip", "--version", quiet=True)
    if not has_pip and not succeeds(sys.executable, "-m", "venv", "--clear", VENV):
        sys.exit(
            "run.py: could not make .venv. On Debian, first: sudo apt-get install python3-venv"
        )
    # An old pip, such as Debian 12's, rejects packages on PyTorch's index. If this fails for want
    # of a connection, the next step says so.
    pip("--upgrade", "pip", quiet=True)
    if sys.platform == "linux" and not succeeds(PYTHON, "-c", "import torch", quiet=True):
        say("installing the CPU build of torch")
        provide_torch()
    if not pip("--quiet", "--editable", f"{ROOT}[test]" if testing else ROOT):
        give_up("headscope")
    # pip compiles all that it installs except an editable project, and Python may be set not to.
    succeeds(PYTHON, "-m", "compileall", "-q", *(ROOT / name for name in PACKAGES), quiet=True)
    STAMP.write_text(f"{version} test" if testing else version)


def main(arguments: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file must get this far on an old Python)
        sys.exit("run.py: headscope needs Python 3.11 or newer.")
    if reason := runpy.run_path(str(ROOT / "explorer" / "system.py"))["unsupported"]():
        sys.exit(f"run.py: {reason}")
    testing = arguments[:1] == ["test"]
    provide_system_packages(arguments, testing)
    provide_environment(testing)
    if testing:
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    else:
        command = [str(SCRIPTS / "headscope"), *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
