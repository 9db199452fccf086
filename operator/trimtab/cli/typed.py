"""The command line as the user gave it, for commands to paste."""

import re
from itertools import pairwise

import click

from trimtab.report.screen import command

TYPED = "trimtab.typed"
"""In a context's `meta`, the command and its arguments."""
_URL, _HEADER = "--prometheus", "--prometheus-header"


def typed() -> list[str]:
    """Without the secrets that a URL or a header may hold."""
    words = list[str]()
    for word in click.get_current_context().meta[TYPED]:
        words += word.split("=", 1) if word.startswith(_URL) else [word]
    for place, (flag, value) in enumerate(pairwise(words), 1):
        if flag == _URL:
            words[place] = re.sub("//[^/]*@", "//USER:PASSWORD@", value)
        elif flag == _HEADER:
            words[place] = f"{re.split('[:=]', value)[0]}: VALUE"
        elif value == "-":  # Standard input cannot be read again.
            words[place] = "FILE"
    return words


def same_command(*more: str, to: str = "") -> str:
    return command(*typed(), *more, to=to)


def measuring_flags() -> list[str]:
    words = typed()
    pairs = pairwise(words)
    return [word for pair in pairs if pair[0].startswith(_URL) for word in pair]
