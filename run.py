#!/usr/bin/env python3
"""Start headscope from a clone. The first run makes .venv and installs what it needs.

    python3 run.py [ARGUMENTS]        open the app; --help lists the arguments
    python3 run.py test [ARGUMENTS]   run about five minutes of tests; pytest gets the arguments
    python3 run.py test --all         add the slow ones, which need more models and programs

It installs the versions in versions/, which are tested. With HEADSCOPE_NEWEST=1, a new .venv
gets the newest that pyproject.toml allows. Uses only the standard library.
"""

import hashlib
import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "headscope-installed"
PACKAGES = ("explorer", "language", "models", "widgets")
SYSTEM = SimpleNamespace(**runpy.run_path(str(ROOT / "explorer" / "system.py")))

TESTED_TORCH = ROOT / "versions" / "torch.txt"
TESTED_LIBRARIES = ROOT / "versions" / "libraries.txt"
WANTS_NEWEST = bool(os.environ.get("HEADSCOPE_NEWEST"))
TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
COMPILED = ("torch", "PySide6-Essentials")  # they come late for a new Python

TEST_PROGRAMS = {
    "Xvfb": "xvfb",
    "chromium": "chromium",
    "xdotool": "xdotool",
    "pdftoppm": "poppler-utils",
    "rsvg-convert": "librsvg2-bin",
}
WINDOWLESS = ("--save", "--export", "--screenshot", "--shortcut")  # as arguments begin


def say(message: str) -> None:
    print(f"run.py: {message}", file=sys.stderr, flush=True)


def succeeds(*command: object, quiet: bool = False) -> bool:
    """Whatever a command prints goes to stderr, which leaves stdout to the app."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    # On Windows, pip would fail as it printed the name of a folder in another script.
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    words = [str(part) for part in command]
    return subprocess.call(words, stdout=output, stderr=output, env=environment) == 0


def pip(*arguments: object, quiet: bool = False) -> bool:
    return succeeds(PYTHON, "-m", "pip", "install", *arguments, quiet=quiet)


def provide_system_packages(arguments: "list[str]", testing: bool) -> None:
    if sys.platform != "linux" or {"-h", "--help", "--version"} & set(arguments):
        return
    all_tests = testing and "--all" in arguments
    windowed = not testing and not any(argument.startswith(WINDOWLESS) for argument in arguments)
    x11 = all_tests or (windowed and SYSTEM.uses_x11() and "DISPLAY" in os.environ)
    missing = SYSTEM.missing_libraries(x11=x11)
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")) and SYSTEM.is_debian():
        missing["a font"] = "fonts-dejavu-core"
    if all_tests and SYSTEM.is_debian():
        missing.update({name: p for name, p in TEST_PROGRAMS.items() if not shutil.which(name)})
        if not any(Path("/usr/share/fonts").rglob("NotoSansCJK*")):
            missing["a Chinese font"] = "fonts-noto-cjk"
    if not missing:
        return
    if os.geteuid() == 0 and SYSTEM.is_debian():
        say(f"installing {' '.join(missing.values())}")
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        succeeds("apt-get", "update", "-qq")
        if succeeds("apt-get", "install", "-qq", "--no-install-recommends", *missing.values()):
            return
    sys.exit(f"run.py: {SYSTEM.how_to_install(missing)}")


def provide_torch() -> None:
    """Installs the build that is tested, or else the newest for a CPU, or else any."""
    tested = "--requirement", TESTED_TORCH, "--constraint", TESTED_LIBRARIES
    from_makers = "--retries", "1", "--index-url", TORCH_INDEX
    is_linux = sys.platform == "linux"  # where only its makers' index has a build for the CPU
    if not WANTS_NEWEST:
        # Their index has only some versions of the libraries that torch needs.
        if pip(*tested, quiet=is_linux) or (is_linux and pip(*tested[:2], *from_makers)):
            return
        say("the tested version of torch cannot be had here, so the newest follows")
    if is_linux and pip("torch", *from_makers):
        return
    if not is_offered("torch"):
        give_up("torch")
    if is_linux:
        say("PyTorch's own index has not served it, so the usual build follows, of several GB")
    if not pip("torch"):
        give_up("torch")


def provide_headscope(testing: bool) -> None:
    """Installs it with the libraries that are tested, or else with any that it allows."""
    project = "--editable", f"{ROOT}[test]" if testing else ROOT
    tested = "--constraint", TESTED_LIBRARIES, "--build-constraint", TESTED_LIBRARIES
    if not WANTS_NEWEST:
        if pip(*project, *tested, "--only-binary", ":all:", quiet=True):
            return
        say("the tested versions of the libraries cannot be had here, so the newest follow")
    # The build warns of things that need no action, so pip is heard only if it has failed.
    if not (pip(*project, quiet=True) or pip(*project, "--quiet")):
        give_up("headscope")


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


def make_environment() -> None:
    if not succeeds(sys.executable, "-m", "venv", "--clear", VENV.resolve()):
        sys.exit(
            "run.py: could not make .venv. On Debian, first: sudo apt-get install python3-venv"
        )


def keep_out_of_icloud() -> None:
    """Makes .venv a link to a folder that iCloud leaves alone, and moves what it holds there.

    iCloud hides the files under a name with a dot, and Python and Qt skip hidden files.
    """
    if VENV.is_symlink():
        return
    folder = ROOT / "venv.nosync"
    shutil.rmtree(folder, ignore_errors=True)  # it is left when the link is deleted, to start anew
    if VENV.exists():
        VENV.rename(folder)
        succeeds("chflags", "-R", "nohidden", folder, quiet=True)
    VENV.symlink_to(folder.name)


def provide_environment(testing: bool) -> None:
    """Installs again only if the lists of what is needed have changed, or the clone has moved."""
    lists = b"".join(
        path.read_bytes() for path in (ROOT / "pyproject.toml", TESTED_TORCH, TESTED_LIBRARIES)
    )
    version = hashlib.sha256(lists + bytes(ROOT)).hexdigest()
    installed = STAMP.read_text().split() if STAMP.exists() and PYTHON.exists() else []
    if version in installed and (not testing or "test" in installed):
        return
    say("setting up .venv, which takes a few minutes and about 1.5 GB the first time")
    has_pip = PYTHON.exists() and succeeds(PYTHON, "-m", "pip", "--version", quiet=True)
    if not has_pip:
        make_environment()
    # An old pip, such as Debian 12's, rejects packages on PyTorch's index. If this fails for want
    # of a connection, the next step says so.
    if WANTS_NEWEST or not pip("--upgrade", "pip", "--constraint", TESTED_LIBRARIES, quiet=True):
        pip("--upgrade", "pip", quiet=True)
    if not succeeds(PYTHON, "-c", "import torch", quiet=True):
        say("installing torch")
        provide_torch()
    say("installing the other libraries")
    provide_headscope(testing)
    # pip compiles all that it installs except an editable project, and Python may be set not to.
    succeeds(PYTHON, "-m", "compileall", "-q", *(ROOT / name for name in PACKAGES), quiet=True)
    STAMP.write_text(f"{version} test" if testing else version)


def wait_for(command: "list[str]") -> int:
    """Runs a command to its end. Ctrl+C reaches it too, and it must have the time to save."""
    for name in ("SIGINT", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    return subprocess.call(command)


def main(arguments: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file must get this far on an old Python)
        sys.exit("run.py: headscope needs Python 3.11 or newer.")
    if reason := SYSTEM.unsupported():
        sys.exit(f"run.py: {reason}")
    testing = arguments[:1] == ["test"]
    provide_system_packages(arguments, testing)
    if sys.platform == "darwin":
        keep_out_of_icloud()
    provide_environment(testing)
    if testing:
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    elif SYSTEM.errors_go_unread():
        command = [str(PYTHON), "-P", "-m", "headscope.explorer.desktop", *arguments]
    else:
        command = [str(SCRIPTS / "headscope"), *arguments]
    if os.name == "nt":
        sys.exit(wait_for(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except SystemExit as stop:
        if isinstance(stop.code, str) and SYSTEM.errors_go_unread():
            SYSTEM.show_dialog(stop.code.replace("run.py: ", "", 1))
        raise
