"""Logs go to stderr: short lines on a terminal, JSON anywhere else."""

import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from trimtab.report.text import printable


class _Stderr:
    def write(self, line: str) -> None:
        # A closed pipe or terminal must not break off a wave, or the clean-up after it.
        with suppress(OSError):
            sys.stderr.write(f"{line}\n")

    info = warning = error = write


def configure() -> None:
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
    ]
    if sys.stderr.isatty():
        processors.append(_for_people)
    else:
        processors += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    structlog.configure(processors, logger_factory=lambda: _Stderr())


def _for_people(logger: WrappedLogger, method: str, event: EventDict) -> str:
    level, message = event.pop("level"), event.pop("event")
    details = "".join(f"  {key}={value}" for key, value in event.items())
    return printable(f"{f'{level}: ' * (level != 'info')}{message}{details}")
