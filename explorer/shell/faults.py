"""Errors that are not the user's doing go to a log, and the user is told where."""

import logging
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from headscope.language import sentences, tr
from headscope.models.errors import HeadscopeError, first_line

log = logging.getLogger("headscope")


def log_to(path: Path) -> None:
    for old in log.handlers[:]:
        log.removeHandler(old)
        old.close()
    handler = RotatingFileHandler(
        path, maxBytes=500_000, backupCount=1, encoding="utf-8", delay=True
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)


def explain(error: BaseException) -> str:
    """Returns the message to show for an error, and logs the error if it was unexpected."""
    if isinstance(error, HeadscopeError):
        return str(error)
    with suppress(OSError):
        log.error("Unexpected error", exc_info=error)
    files = [each.baseFilename for each in log.handlers if isinstance(each, RotatingFileHandler)]
    kind = type(error).__name__
    return sentences(
        tr(
            "Something unexpected went wrong ({kind}: {reason}). Your text is kept.",
            kind=kind,
            reason=first_line(error),
        ),
        tr("The details are in {file}.", file=files[0]) if files else "",
    )
