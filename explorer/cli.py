"""The `headscope` command. It catches signals first, and only then does the slow imports."""

import os
import sys
from collections.abc import Sequence

from headscope.explorer.interrupts import Interrupts


def main(arguments: Sequence[str] | None = None) -> int:
    with Interrupts() as interrupts:
        from headscope.models.errors import HeadscopeError

        try:
            return _run(arguments, interrupts)
        except HeadscopeError as error:
            print("headscope:", " ".join(str(error).splitlines()), file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130


def _run(arguments: Sequence[str] | None, interrupts: Interrupts) -> int:
    from headscope.explorer import system
    from headscope.explorer.options import parse
    from headscope.models.errors import HeadscopeError

    options = parse(arguments)
    content = options.read()
    windowless = options.writes
    if windowless and sys.platform == "linux":  # elsewhere there is always a display
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if obstacle := system.qt_start_problem():
        raise HeadscopeError(obstacle)
    # On Windows, torch's DLLs are reported to fail if Qt's are loaded first.
    if windowless or sys.platform == "win32":
        import torch  # noqa: F401
    from headscope.explorer import app

    if windowless:
        interrupts.release()
        return app.write_files(options, content)
    return app.run_window(options, content, interrupts)
