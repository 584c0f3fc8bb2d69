"""Logs unexpected errors, and tells the user where the log is."""

import logging
import traceback
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from headscope.language import join_sentences, tr
from headscope.models.errors import HeadscopeError, first_line

log = logging.getLogger("headscope")
last_error: list[str] = []  # its kind and its calls, but not its message, which may quote the user


def log_to(path: Path) -> None:
    """Sends the log to this file, in place of any earlier one."""
    for old_handler in list(log.handlers):
        log.removeHandler(old_handler)
        old_handler.close()
    handler = RotatingFileHandler(
        path, maxBytes=500_000, backupCount=1, encoding="utf-8", delay=True
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)


def _outline(error: BaseException | None) -> list[str]:
    """Returns the kind of an error and of its causes, each with the calls that led to it."""
    if error is None:
        return []
    calls = [
        f"  {frame.f_globals.get('__name__')}, line {line}, in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return [type(error).__name__, *calls, *_outline(error.__cause__)]


def describe_error(error: BaseException) -> str:
    """Returns the message to show for an error, and logs the error if it was unexpected."""
    last_error[:] = _outline(error)
    if isinstance(error, HeadscopeError):
        return str(error)
    with suppress(OSError):
        log.error("Unexpected error", exc_info=error)
    log_files = [
        handler.baseFilename for handler in log.handlers if isinstance(handler, RotatingFileHandler)
    ]
    return join_sentences(
        tr(
            "Something unexpected went wrong ({kind}: {reason}). Your text is kept.",
            kind=type(error).__name__,
            reason=first_line(error),
        ),
        tr("The details are in {file}.", file=log_files[0]) if log_files else "",
    )
