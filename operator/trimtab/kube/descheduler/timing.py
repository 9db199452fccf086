"""How often the descheduler ran, as a policy's interval."""

import re

from trimtab.kube.descheduler.fields import Effect
from trimtab.kube.descheduler.goals import duration
from trimtab.kube.descheduler.sources import Setup

_EVEN_CRON = (
    (r"\*(?:/([1-9][0-9]?))? \* \* \* \*", 60),
    (r"[0-9]{1,2} \*(?:/([1-9][0-9]?))? \* \* \*", 3600),
    (r"@hourly()", 3600),
)


def interval(setup: Setup) -> str | None:
    flag = setup.flags["descheduling-interval"]
    source = flag or setup.interval or setup.cron
    if not source:
        return None
    length = _period(source.text()) if source is setup.cron else source.duration()
    if not length:
        text = "the operator evicts at any hour; set schedule.windows to keep to these times"
        source.remark(Effect.WIDER, text)
        return None
    text = "schedule.interval is the longest pause: the operator also runs when the cluster changes"
    source.remark(Effect.APPROXIMATE, text)
    if source is flag:
        for other in (setup.interval, setup.cron):
            other.settle(Effect.LEFT_OUT, "the flag descheduling-interval takes its place")
    return duration(length)


def _period(cron: str) -> int | None:
    for pattern, unit in _EVEN_CRON:
        if match := re.fullmatch(pattern, " ".join(cron.split())):
            return int(match[1] or 1) * unit
    return None
