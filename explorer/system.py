"""What torch and Qt need of a system. They abort or say little without it, so this looks first.

Uses only the standard library, because run.py reads it before anything is installed.
"""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

APP_ID = "headscope"  # by which a desktop knows a window as the shortcut's
# Each library, and the Debian package that holds it.
ALWAYS = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
WAYLAND_LIBRARIES = {
    "libwayland-client.so.0": "libwayland-client0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
    "libwayland-egl.so.1": "libwayland-egl1",
}
# What torch needs of the Visual C++ runtime, beyond what comes with Python.
VISUAL_CPP = ("msvcp140.dll", "msvcp140_atomic_wait.dll", "vcruntime140_threads.dll")
VISUAL_CPP_INSTALLER = "https://aka.ms/vs/17/release/vc_redist.x64.exe"
MIN_MACOS = 14
LOAD_LIBRARY_SEARCH_SYSTEM32 = 0x800
MB_ICONERROR = 0x10
PROCESS_QUERY_LIMITED_INFORMATION = 0x1000


def unsupported() -> "str | None":
    """Returns why torch or Qt cannot be installed or loaded on this system, or None."""
    if sys.maxsize < 2**32:
        return "torch has no 32-bit build. Install a 64-bit Python, and use that."
    check = {"win32": _windows_problem, "darwin": _macos_problem}.get(sys.platform, _linux_problem)
    return check()


def _windows_problem() -> "str | None":
    if sysconfig.get_platform() == "win-arm64":
        return (
            "PyPI has no torch for Windows on ARM. Install the x64 build of Python, and use that."
        )
    if missing := [library for library in VISUAL_CPP if not _loads(library)]:
        return (
            f"torch needs Microsoft's Visual C++ runtime, and {missing[0]} is missing here. "
            f"Install the runtime from {VISUAL_CPP_INSTALLER} and then start headscope again."
        )
    return None


def _macos_problem() -> "str | None":
    if platform.machine() == "x86_64":
        return "torch has no build for Intel Macs. Use Apple silicon, and a Python made for it."
    version, _, _ = platform.mac_ver()
    major = int(version.split(".")[0])
    if 11 <= major < MIN_MACOS:  # a Python built for old systems takes any new one for 10.16
        return f"torch and Qt need macOS {MIN_MACOS} or newer. This Mac has {version}."
    return None


def _linux_problem() -> "str | None":
    library, version = platform.libc_ver()
    if platform.machine() == "aarch64":
        min_minor = 39
        system = "Ubuntu 24.04"
    else:
        min_minor = 34
        system = "Ubuntu 22.04"
    if library == "glibc" and tuple(map(int, version.split(".")[:2])) < (2, min_minor):
        return f"Qt needs glibc 2.{min_minor} or newer, as in {system}. This system has {version}."
    return None


def load_libraries_before_qt() -> None:
    """On Windows, loads the libraries that must come first. Elsewhere it does nothing."""
    if sys.platform == "win32":
        with suppress(OSError):  # Qt needs the system's ICU, and would find Anaconda's first
            ctypes.WinDLL("icuuc.dll", winmode=LOAD_LIBRARY_SEARCH_SYSTEM32)
        import torch  # noqa: F401 (its libraries are reported to fail after Qt's)


def errors_go_unread() -> bool:
    """Whether there is no console, or one that closes with this program, as on a double click."""
    if sys.stderr is None:
        return True
    return sys.stderr.isatty() and _console_has_only_python()


def _console_has_only_python() -> bool:
    names: list[str] = []
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        process_ids = (ctypes.c_ulong * 64)()
        for process_id in process_ids[: kernel.GetConsoleProcessList(process_ids, 64)]:
            path = ctypes.create_unicode_buffer(32768)
            process = kernel.OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, False, process_id)
            length = ctypes.c_ulong(len(path))
            kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(length))
            kernel.CloseHandle(process)
            names.append(Path(path.value).name.lower())
    return bool(names) and all(name.startswith("py") for name in names)


def show_dialog(message: str) -> None:
    """Shows an error in the system's own dialog, since it may be Qt that does not work."""
    if sys.platform == "win32":
        ctypes.windll.user32.MessageBoxW(None, message, "headscope", MB_ICONERROR)
    else:
        alert = 'on run argv\ndisplay alert "headscope" message (item 1 of argv)\nend run'
        commands = (
            ["osascript", "-e", alert, "--", message],
            ["zenity", "--error", "--no-markup", "--title=headscope", f"--text={message}"],
            ["kdialog", "--title", "headscope", "--error", message],
            ["xmessage", "-center", message],
        )
        if command := next((each for each in commands if shutil.which(each[0])), None):
            subprocess.call(command)


def missing_libraries(*, x11: bool) -> "dict[str, str]":
    """Returns the libraries that Qt needs and cannot load, each with its Debian package."""
    if not _is_linux():
        return {}
    needed = dict(ALWAYS)
    if x11:
        needed.update(X11_LIBRARIES)
    elif _platform().startswith("wayland"):
        needed.update(WAYLAND_LIBRARIES)
    return {library: package for library, package in needed.items() if not _loads(library)}


def is_debian() -> bool:
    return Path("/etc/debian_version").exists()


def how_to_install(missing: "dict[str, str]") -> str:
    if is_debian():
        command = "sudo apt-get install " + " ".join(missing.values())
    elif Path("/etc/redhat-release").exists():
        command = "sudo dnf install " + " ".join(f"'{name}()(64bit)'" for name in missing)
    else:
        return "Qt needs these system libraries. Install them: " + " ".join(missing)
    return f"Some system packages are missing. Install them with: {command}"


def uses_x11() -> bool:
    return _is_linux() and _platform() == "xcb"


def qt_start_problem() -> "str | None":
    """Returns why Qt cannot start here, or None if it can."""
    x11 = uses_x11()
    if x11 and not _x11_answers():
        return "There is no display to open a window on. For a picture, add --screenshot FILE.png."
    missing = missing_libraries(x11=x11)
    return how_to_install(missing) if missing else None


def _is_linux() -> bool:
    return sys.platform == "linux"


def _platform() -> str:
    return os.environ.get("QT_QPA_PLATFORM") or ("wayland" if _has_wayland() else "xcb")


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _has_wayland() -> bool:
    name = os.environ.get("WAYLAND_DISPLAY")
    return name is not None and Path(os.environ.get("XDG_RUNTIME_DIR", ""), name).is_socket()


def _x11_answers() -> bool:
    if not os.environ.get("DISPLAY"):
        return False
    if not _loads("libxcb.so.1"):
        return True  # the missing library is the thing to report
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    # It stays open, because an X server whose last client leaves may reset.
    return not xcb.xcb_connection_has_error(connection)
