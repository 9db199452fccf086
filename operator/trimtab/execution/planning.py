"""Planning, with signs of life for whoever is waiting."""

import time
from collections.abc import Callable

import structlog

from trimtab.model.plan import Plan
from trimtab.model.policy import Policy
from trimtab.model.snapshot import Snapshot
from trimtab.planning.history import History
from trimtab.planning.layout import Layout
from trimtab.planning.planner import make_plan

QUIET_SECONDS = 2
LARGE = 5_000

log = structlog.get_logger()


def plan_aloud(
    snapshot: Snapshot,
    policy: Policy,
    history: History,
    steered: bool,
    stopped: Callable[[], object] = lambda: None,
) -> Plan:
    spoke_at, last_stage = time.monotonic(), ""
    large = len(snapshot.pods) >= LARGE

    def progress(stage: str, layout: Layout) -> None:
        nonlocal spoke_at, last_stage
        if time.monotonic() > spoke_at + QUIET_SECONDS or (
            stage != last_stage and layout.moves > 99
        ):
            spoke_at, last_stage = time.monotonic(), stage
            log.info(stage, evictions=layout.moves, score=sum(layout.score()))

    if large:
        log.info("planning", nodes=len(snapshot.nodes), pods=len(snapshot.pods))
    return make_plan(snapshot, policy, history, steered, progress, lambda: bool(stopped()))
