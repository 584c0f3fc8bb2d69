"""The `headscope` command. It catches signals first, and only then does the slow imports."""

import gc
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from headscope.explorer.interrupts import Interrupts


def _print_error(message: str) -> None:
    print("headscope:", " ".join(message.splitlines()), file=sys.stderr)


def main(
    arguments: Sequence[str] | None = None, report: Callable[[str], None] = _print_error
) -> int:
    """Runs the command. `report` is told why, if it cannot."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a file may not take all of --help
        sys.stdout.reconfigure(errors="replace")
    with Interrupts() as interrupts:
        from headscope.models.errors import HeadscopeError

        try:
            return _run(arguments, interrupts)
        except HeadscopeError as error:
            report(str(error))
            return 2
        except KeyboardInterrupt:
            return 130


def _run(arguments: Sequence[str] | None, interrupts: Interrupts) -> int:
    from headscope.explorer import system
    from headscope.models.errors import HeadscopeError

    with _importing():
        from headscope.explorer.options import parse

    options = parse(arguments)
    content = options.read()
    windowless = options.writes or options.shortcut
    if windowless and sys.platform == "linux":  # elsewhere there is always a display
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if obstacle := system.unsupported() or system.qt_start_problem():
        raise HeadscopeError(obstacle)
    with _importing():
        system.load_libraries_before_qt()
        if options.writes:
            import torch  # noqa: F401
        from headscope.explorer import app

    if options.shortcut:
        from headscope.explorer import shortcut

        app.application()
        print(f"Made {shortcut.make()}. To remove the shortcut, delete that.")
        return 0
    if windowless:
        interrupts.release()
        return app.write_files(options, content)
    return app.run_window(options, content, interrupts)


@contextmanager
def _importing() -> Iterator[None]:
    """Turns a library that is missing or damaged into an error that says what to do."""
    from headscope.models.errors import HeadscopeError, first_line

    gc.disable()  # imports leave little garbage, and looking for it slows the start
    try:
        yield
    except (ImportError, OSError) as error:
        raise HeadscopeError(
            "A library does not load: {reason}. In a clone, delete .venv and start run.py again. "
            "Otherwise, install headscope again.",
            reason=first_line(error),
        ) from error
    finally:
        gc.freeze()  # nor need any later collection look at the modules
        gc.enable()
