"""Plans a whole drain, and says what it lacks if it cannot finish."""

from dataclasses import replace

from trimtab.analysis.drain.more_nodes import MoreNodes
from trimtab.analysis.drain.request import DrainRequest
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.results.drain import Cause, Drain
from trimtab.model.results.plan import Plan
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.pipeline import make_plan


def forecast(
    request: DrainRequest, base: Policy, snapshot: Snapshot, history: History, steered: bool
) -> tuple[Plan, Drain]:
    """One that cannot finish has no moves, even off nodes that are cordoned already."""
    request.nodes_in(snapshot)
    policy = request.policy(base, steered)
    plan = replace(make_plan(snapshot, policy, history), policy=policy)
    drain = replace(plan.drain or Drain((), ()), given_up=request.given_up)
    drain = replace(drain, on_one_node=_on_one_node(plan, snapshot))
    if drain.left_as(Cause.NO_PLACE):
        steering = request.policy(base, steered=True).spec
        at_best = drain if steered else make_plan(snapshot, steering, history).drain
        if at_best and at_best.left_as(Cause.NO_PLACE):
            more = MoreNodes(at_best, snapshot, steering, history).needed()
            drain = replace(drain, more_nodes=more)
        else:
            drain = replace(drain, needs_steering=True)
    return replace(plan, drain=drain, waves=plan.waves * drain.can_finish), drain


def _on_one_node(plan: Plan, snapshot: Snapshot) -> list[str]:
    targets = {move.pod.uid: move.target for move in plan.moves}
    services = (
        move.pod for move in plan.moves if not (move.pod.is_placeholder or move.pod.is_task)
    )
    found = []
    for workload in filter(None, dict.fromkeys(map(snapshot.workload_of, services))):
        nodes = [node for pod in workload.pods if (node := targets.get(pod.uid, pod.node))]
        found += [workload.key] * (len(nodes) > 1 == len(set(nodes)))
    return found
