"""Names in messages: a few of many, and the one that was probably meant."""

import difflib
from collections.abc import Iterable, Sequence

_LISTED = 16


def some_of(names: Sequence[str], shown: int) -> str:
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more} more" if more > 0 else "")


def did_you_mean(wrong: object, choices: Iterable[str]) -> str:
    """The end of a message, or nothing."""
    known = {choice.lower(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(str(wrong).lower()[:100], known, n=1)
    return f"; did you mean {known[close[0]]}?" if close else ""


def suggestion(wrong: object, choices: Iterable[str]) -> str:
    """If none is close, the first few."""
    listed = list(dict.fromkeys(choices))
    return did_you_mean(wrong, listed) or f"; choose from {some_of(listed, _LISTED)}" * bool(listed)
