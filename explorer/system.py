"""What Qt needs of a Linux system. Qt aborts if something is missing, so this looks first.

Uses only the standard library, because run.py reads it before anything is installed.
"""

import ctypes
import os
import platform
import sys
import sysconfig
from pathlib import Path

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


def unsupported() -> "str | None":
    """Returns why pip would find no build of torch or Qt for this system, or None."""
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        return "torch has no build for Intel Macs. Use Apple silicon, and a Python made for it."
    if sysconfig.get_platform() == "win-arm64":
        return (
            "PyPI has no torch for Windows on ARM. Install the x64 build of Python, and use that."
        )
    if sys.maxsize < 2**32:
        return "torch has no 32-bit build. Install a 64-bit Python, and use that."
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


def missing_libraries(*, x11: bool) -> "dict[str, str]":
    """Returns the libraries that Qt needs and cannot load, each with its Debian package."""
    if sys.platform != "linux":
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
    return sys.platform == "linux" and _platform() == "xcb"


def qt_start_problem() -> "str | None":
    """Returns why Qt cannot start here, or None if it can."""
    x11 = uses_x11()
    if x11 and not _x11_answers():
        return "There is no display to open a window on. For a picture, add --screenshot FILE.png."
    missing = missing_libraries(x11=x11)
    return how_to_install(missing) if missing else None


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
