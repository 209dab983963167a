"""Keep the terminal short: what libraries say goes to the run's log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger("attnlab")
TALKATIVE = ("lightning", "lightning.pytorch", "lightning.fabric", "py.warnings")


@contextmanager
def logging_to(file: Path | None, quiet: bool = False) -> Iterator[None]:
    """Unless `quiet`, attnlab's own warnings reach the terminal too."""
    to_file: logging.Handler = logging.NullHandler()
    if file is not None:
        if file.is_symlink():  # in a folder from elsewhere, it could point at any file
            file.unlink()
        to_file = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    to_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    to_terminal = logging.StreamHandler(sys.stderr)
    to_terminal.addFilter(lambda record: record.levelno == logging.WARNING and not quiet)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk is reported once, by the save that fails
    loggers = [log, *map(logging.getLogger, TALKATIVE)]
    for logger in loggers:
        logger.handlers, logger.propagate = [to_file], False
        logger.setLevel(logging.INFO if logger is log else logging.WARNING)
    log.addHandler(to_terminal)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        for logger in loggers:
            logger.handlers = [logging.NullHandler()]
        with suppress(OSError):
            to_file.close()
