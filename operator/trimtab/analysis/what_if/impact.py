"""Tries the changes out, and says what they do to each workload."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from trimtab.analysis.lookup import find, node_named
from trimtab.analysis.sizing.workloads import sizing_of
from trimtab.analysis.what_if import edits
from trimtab.analysis.what_if.resizing import resized
from trimtab.analysis.what_if.scheduler import Scheduler
from trimtab.model.cluster.rules import Taint
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.crd.goals import QuotaSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.errors import InputError
from trimtab.model.results.what_if import Effect, Impact, Unplaced, WhatIf
from trimtab.model.units import seconds
from trimtab.planning.constraints.types import by_key
from trimtab.quotas.trees import tree_of, with_flavors
from trimtab.quotas.usage import Usage

_UNREACHABLE = Taint("node.kubernetes.io/unreachable", "NoSchedule")


def try_out(what_if: WhatIf, snapshot: Snapshot, policy: Policy) -> tuple[Snapshot, Impact]:
    lost = {node_named(name, snapshot).name for name in what_if.lose_nodes}
    lost.update(name for zone in what_if.lose_zones for name in edits.nodes_in(zone, snapshot))
    changes = [f"node {name} is lost" for name in what_if.lose_nodes]
    changes += (f"zone {zone} is lost" for zone in what_if.lose_zones)
    edited = snapshot
    if wanted := what_if.right_size:
        advice = [each for each in sizing_of(snapshot).recommendations if each.changes]
        advice = [each for each in advice if wanted is True or each.workload in wanted]
        edited, count = resized(edited, advice), len({each.workload for each in advice})
        changes.append(f"{count:,} workload{' is' if count == 1 else 's are'} right-sized")
    for name, number in what_if.add_nodes:
        edited = edits.with_copies(edited, node_named(name, snapshot), number)
        changes.append(f"{number:,} more like node {name}")
    for text, replicas in what_if.scale:
        if not isinstance(workload := find(text, edited), Workload):
            raise InputError(f"{text} is no workload, as deployment/web would be")
        changes.append(f"{workload.key} is scaled from {workload.replicas:,} to {replicas:,}")
        edited = edits.scaled(edited, workload, replicas)
    edited = with_flavors(edits.without_nodes(edited, lost), policy)
    old = snapshot.pods_by_uid
    new = {p.uid for p in edited.pods if not p.node and (p.uid not in old or old[p.uid].node)}

    after, unplaced = _scheduled(edited, new, policy)
    stalled = {}
    # Until it is deleted, a lost node is an empty domain that holds a spread rule's minimum down.
    if lost and any(edited.pods_by_uid[uid].rules.hard_spread for uid in new):
        dead = {
            name: structs.replace(node, ready=False, taints=(*node.taints, _UNREACHABLE))
            for name, node in snapshot.nodes.items()
            if name in lost
        }
        stalled = _scheduled(replace(edited, nodes={**edited.nodes, **dead}), new, policy)[1]
    only_stalled = [each for uid, each in stalled.items() if uid not in unplaced]
    effects = list(_effects(snapshot, edited, after))
    gone = (pod for pod in snapshot.pods if pod.node in lost and pod.keeps_node_in_use)
    ran = by_key((pod.node, snapshot.title_of(pod)) for pod in gone)
    by_node = {name: ran[name] for name in sorted(lost)}
    impact = Impact(changes, effects, list(unplaced.values()), only_stalled, lost=by_node)
    return edits.with_budgets_recounted(snapshot, after), impact


def _scheduled(
    snapshot: Snapshot, new: set[str], policy: Policy
) -> tuple[Snapshot, dict[str, Unplaced]]:
    quota, ceilings = policy.goal(QuotaSettings), None
    if quota and quota.enforce_max and (tree := tree_of(quota, snapshot)):
        admitted = (pod for pod in snapshot.pods if not (pod.quota_gated or pod.uid in new))
        ceilings = Usage(tree, admitted)
    # The question is what rebalancing does once they are old enough to move.
    scheduler = Scheduler(snapshot, ceilings, snapshot.now - seconds(policy.protect.min_pod_age))
    after = scheduler.place(new)
    left = ((uid, *each) for uid, each in scheduler.unplaced.items() if uid in new)
    left = (each for each in left if not each[1].is_placeholder)
    return after, {uid: Unplaced(pod.key, snapshot.title_of(pod), why) for uid, pod, why in left}


def _effects(before: Snapshot, edited: Snapshot, after: Snapshot) -> Iterator[Effect]:
    def counts(snapshot: Snapshot) -> tuple[Counter[str], ...]:
        served = (pod for pod in snapshot.pods if pod.keeps_node_in_use and not pod.is_placeholder)
        titles = [(snapshot.title_of(pod), pod) for pod in served]
        return (
            Counter(title for title, _ in titles),
            Counter(title for title, pod in titles if pod.node),
            Counter(title for title, pod in titles if pod.ready_since is not None),
        )

    (had, ran, ready), (wanted, _, surviving), (_, runs, _) = map(counts, (before, edited, after))
    wanted.update({title: had[title] for title in had if title not in wanted and "/Pod/" in title})
    effects = (
        Effect(title, ready[title], surviving[title], runs[title], wanted[title])
        for title in sorted({*had, *wanted})
        if (had[title], ran[title], ready[title]) != (wanted[title], runs[title], surviving[title])
    )
    return iter(sorted(effects, key=lambda each: (not each.down, each.after >= each.wanted)))
