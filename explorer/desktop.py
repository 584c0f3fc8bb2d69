"""What the shortcut runs. It has no console, so a start that fails says why in a dialog."""

import os
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from headscope.explorer import cli
from headscope.explorer.system import show_dialog


def main() -> int:
    # Under pythonw the streams are None, which libraries do not expect.
    with (
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        try:
            return cli.main(report=show_dialog)
        except Exception:
            show_dialog(f"headscope could not start.\n\n{traceback.format_exc(limit=-3)}")
            return 1


if __name__ == "__main__":
    sys.exit(main())
