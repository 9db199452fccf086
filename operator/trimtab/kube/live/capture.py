"""Lists all that any goal could need of the live cluster."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from trimtab.kube.client.api import Api
from trimtab.kube.decode import kinds
from trimtab.kube.files.snapshot_format import (
    FORMAT_VERSION,
    REVISION,
    Item,
    SnapshotHeader,
    trimmed,
)
from trimtab.kube.files.stored_policies import trimmed_policies
from trimtab.kube.live.claims import serves_devices
from trimtab.kube.live.lease import read_record
from trimtab.kube.live.list_cache import ListCache
from trimtab.kube.live.policy_store import PolicyStore
from trimtab.kube.live.rule_store import RULES
from trimtab.logs import log
from trimtab.model import names
from trimtab.model.crd.policy import KIND
from trimtab.model.errors import ForbiddenError

_WANTED = {kinds.EVENTS: [f"reason={reason}" for reason in names.SCALE_UP_REASONS]}


def capture(api: Api) -> tuple[SnapshotHeader, list[Item]]:
    items, unreadable, record = list[Item](), list[str](), None
    absent = () if serves_devices(api) else kinds.DEVICES
    # Pods first: whatever a pod refers to is older than it, and so is in a later list.
    for kind in dict.fromkeys((kinds.PODS, *kinds.KINDS, *kinds.FOR_SOME_GOALS)):
        if kind in absent:
            continue
        trimming = replace(kind, convert=partial(trimmed, kind))  # type: ignore[arg-type]
        try:
            for fields in _WANTED.get(kind, [""]):
                items += ListCache(api, trimming, fieldSelector=fields).current()
        except ForbiddenError as error:
            if kind in kinds.KINDS:
                raise
            if kind is kinds.RULES and not api.offers(RULES):
                continue
            unreadable.append(kind.name)
            if kind not in kinds.FOR_CLAIMS:  # A plan says so of each pod that it matters to.
                log.warning(f"the snapshot will not serve goals that need {kind.plural}: {error}")
    try:
        items += trimmed_policies(PolicyStore(api).documents())
    except ForbiddenError as error:
        unreadable.append(KIND)
        log.warning(f"the snapshot lacks the installed policies: {error}")
    try:
        record = read_record(api)
    except ForbiddenError as error:
        log.warning(f"the snapshot lacks the back-offs from earlier runs: {error}")
    whole = (*kinds.KINDS, *kinds.FOR_SIZING, *kinds.FOR_CLAIMS)
    listed = tuple(kind.name for kind in whole if kind.name not in unreadable)
    now = datetime.now(UTC)
    return SnapshotHeader(
        FORMAT_VERSION, now, listed, tuple(unreadable), record, revision=REVISION
    ), items
