"""What someone who mistyped a name may have meant."""

import difflib
from collections.abc import Iterable

_LISTED = 16


def did_you_mean(wrong: object, choices: Iterable[str]) -> str:
    """The end of a message, or nothing."""
    known = {choice.lower(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(str(wrong).lower()[:100], known, n=1)
    return f"; did you mean {known[close[0]]}?" if close else ""


def suggestion(wrong: object, choices: Iterable[str]) -> str:
    """If none is close, the first few."""
    listed = list(dict.fromkeys(choices))
    some = ", ".join(listed[:_LISTED]) + ", ..." * (len(listed) > _LISTED)
    return did_you_mean(wrong, listed) or f"; choose from {some}" * bool(listed)
