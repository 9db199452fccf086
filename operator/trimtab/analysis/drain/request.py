"""Turns what a user asks of `trimtab drain` into a policy."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from trimtab.analysis.lookup import node_named
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import DrainSettings, GoalEntry, Leavable, LiftableToDrain
from trimtab.model.crd.label_selector import LabelSelector
from trimtab.model.crd.policy import Limits, NamedPolicy, Policy, Surge
from trimtab.model.errors import InputError
from trimtab.model.results.drain import Cause

POLICY_NAME = "trimtab drain"
"""No RebalancePolicy can have it."""
# kubectl drain takes add-ons such as DNS too, and a node cannot be drained without that.
_ALWAYS_LIFTED: tuple[LiftableToDrain, ...] = (
    "SystemCritical",
    "OutOfScope",
    "Priority",
    "FewReplicas",
)


@dataclass(frozen=True)
class DrainRequest:
    nodes: tuple[str, ...] = ()
    selector: LabelSelector = field(default_factory=LabelSelector)
    allow: tuple[LiftableToDrain, ...] = ()
    force: bool = False
    leave: bool = False
    wait: bool = False
    surge: Surge = "WhenNeeded"
    ignore_rules: bool = False

    @property
    def given_up(self) -> tuple[Cause, ...]:
        """These are evicted last, with no place planned for them."""
        return (Cause.TRIMTAB, *[Cause.UNMANAGED] * self.force)

    def nodes_in(self, snapshot: Snapshot) -> list[str]:
        named = {node_named(name, snapshot).name for name in self.nodes}
        if (selector := self.selector.selector()).requirements:
            selected = {n.name for n in snapshot.nodes.values() if selector.matches(n.labels)}
            if not selected:
                raise InputError("no node matches the selector")
            named |= selected
        return sorted(named)

    def policy(self, base: Policy, steered: bool) -> NamedPolicy:
        """`base` gives what is known of the workloads. Its goals and totals are left out."""
        leave: list[Leavable] = ["Trimtab"]
        if self.force:
            leave.append("Unmanaged")
        if self.leave or self.wait:
            leave.append("Protected")
        allow = tuple(dict.fromkeys((*_ALWAYS_LIFTED, *self.allow)))
        settings = DrainSettings(self.selector, self.nodes, 0, tuple(leave), allow)
        limits = Limits(
            max_in_flight=base.limits.max_in_flight,
            max_unhealthy_nodes_percent=100,
            max_planning_time=base.limits.max_planning_time,
        )
        steering = "Nominate" if steered else "None"
        spec = Policy(
            mode="Apply",
            scope=replace(base.scope, node_selector=LabelSelector()),
            goals=(GoalEntry(drain=settings),),
            protect=replace(base.protect, min_pod_age="0s"),
            limits=limits.without_totals(),
            execution=replace(base.execution, steering=steering, surge=self.surge),
            known=base.known,
            rules=replace(base.rules, enabled=base.rules.enabled and not self.ignore_rules),
        )
        return NamedPolicy(POLICY_NAME, spec)
