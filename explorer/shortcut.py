"""Puts headscope in the Start menu, the Applications folder or the desktop's menu."""

import plistlib
import re
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSize

from headscope.explorer.document.disk import write_whole
from headscope.explorer.document.preferences import preferences_folder
from headscope.explorer.exports.render import encoded
from headscope.explorer.system import APP_ID
from headscope.models.errors import HeadscopeError, first_line
from headscope.widgets.base import theme

NAME = "headscope"
DESCRIPTION = "See what the attention heads of a small language model do"
ARGUMENTS = "-P", "-m", "headscope.explorer.desktop"
MAC_LAUNCHER = """#!/bin/sh
cd ~
{python} -c "" 2>/dev/null >&2 && exec {python} {arguments}
osascript -e 'display alert "headscope" message "Its Python has moved, or may not be read there. \
Run it with --shortcut again, from a folder outside Desktop, Documents and Downloads."'
"""


def make() -> Path:
    """Makes or renews the shortcut, for this user and this Python, and returns where it is."""
    makers = {"win32": _start_menu_link, "darwin": _application_bundle}
    try:
        return makers.get(sys.platform, _desktop_entry)()
    except OSError as error:
        raise HeadscopeError(
            "The shortcut was not made: {reason}.", reason=first_line(error)
        ) from error


def _start_menu_link() -> Path:
    import pythoncom
    from win32com.propsys import propsys, pscon
    from win32com.shell import shell, shellcon

    link = pythoncom.CoCreateInstance(
        shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink
    )
    link.SetPath(str(Path(sys.executable).with_name("pythonw.exe")))
    link.SetArguments(" ".join(ARGUMENTS))
    link.SetWorkingDirectory(str(Path.home()))
    link.SetDescription(DESCRIPTION)
    link.SetIconLocation(str(_write_icon(preferences_folder() / "icon.ico", 256)), 0)
    properties = link.QueryInterface(propsys.IID_IPropertyStore)
    properties.SetValue(pscon.PKEY_AppUserModel_ID, propsys.PROPVARIANTType(APP_ID))
    path = Path(shell.SHGetFolderPath(0, shellcon.CSIDL_PROGRAMS, None, 0), f"{NAME}.lnk")
    try:
        link.QueryInterface(pythoncom.IID_IPersistFile).Save(str(path), 0)
    except pythoncom.com_error as error:
        raise OSError(error.strerror) from error
    if "LocalCache" in path.resolve().parts:  # Windows has put it where only this Python sees it
        path.unlink()
        raise HeadscopeError(
            "The Microsoft Store's Python cannot add to the Start menu. Use python.org's."
        )
    return path


def _application_bundle() -> Path:
    bundle = Path.home() / "Applications" / f"{NAME}.app"
    contents = bundle / "Contents"
    info = {
        "CFBundleName": NAME,
        "CFBundleIdentifier": f"local.{APP_ID}",
        "CFBundleExecutable": NAME,
        "CFBundleIconFile": _write_icon(contents / "Resources" / "icon.icns", 512).name,
        "CFBundlePackageType": "APPL",
        "CFBundleShortVersionString": version("headscope"),
        "LSArchitecturePriority": ["arm64"],  # or a bundle that is a script runs under Rosetta
        "NSHighResolutionCapable": True,
    }
    _write(contents / "Info.plist", plistlib.dumps(info))
    launcher = MAC_LAUNCHER.format(
        python=shlex.quote(sys.executable), arguments=" ".join(ARGUMENTS)
    )
    _write(contents / "MacOS" / NAME, launcher.encode()).chmod(0o755)
    return bundle


def _desktop_entry() -> Path:
    # An argument is escaped inside its quotes, and then the whole value is.
    program = re.sub(r'["`$\\]', r"\\\g<0>", sys.executable).replace("%", "%%")
    values = {
        "Type": "Application",
        "Name": NAME,
        "Comment": DESCRIPTION,
        "Exec": f'"{program}" {" ".join(ARGUMENTS)} %f',
        "Icon": str(_write_icon(preferences_folder() / "icon.png", 256)),
        "Terminal": "false",
        "Categories": "Education;Science;",
        "StartupWMClass": APP_ID,
    }
    lines = [f"{key}={value}".replace("\\", "\\\\") for key, value in values.items()]
    path = platformdirs.user_data_path() / "applications" / f"{APP_ID}.desktop"
    return _write(path, "\n".join(["[Desktop Entry]", *lines, ""]).encode())


def _write_icon(path: Path, size: int) -> Path:
    image = theme.icon().pixmap(QSize(size, size), 1.0).toImage()
    return _write(path, encoded(image, path.suffix.removeprefix(".")))


def _write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)
    return path
