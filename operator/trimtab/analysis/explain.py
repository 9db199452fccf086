"""Picks out of a plan what bears on one pod, workload or node, and asks the filters about it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from trimtab.model import names
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.crd.goals import GoalEntry, PackSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.results.explanation import Emptying, Explanation, Fate, Verdict
from trimtab.model.results.plan import Finding, Plan
from trimtab.model.results.refusal import Reason
from trimtab.planning.diagnosis.obstacles import refusal_texts
from trimtab.planning.disruption.health import closed_because
from trimtab.planning.disruption.history import History
from trimtab.planning.disruption.suitability import Suitability
from trimtab.planning.goals.pack.fixed_cost import no_gain_because
from trimtab.planning.planner.pipeline import make_plan
from trimtab.planning.planner.policy_view import under_policy
from trimtab.scheduling.filters import objections_to
from trimtab.scheduling.placement import Placement


class Explainer:
    def __init__(self, plan: Plan, snapshot: Snapshot, policy: Policy, history: History) -> None:
        self._plan, self._policy, self._history = plan, policy, history
        self._snapshot = under_policy(snapshot, policy)
        self._scope = policy.scope.node_selector.selector()
        self._planned = {fate.pod.uid: fate for fate in _planned(plan)}
        self._refusals: dict[str, list[str]] = defaultdict(list)
        for refusal in plan.refusals:
            self._refusals[refusal.pod].append(f"{refusal.reason}: {refusal.message}")
        self._findings: dict[str, list[Finding]] = defaultdict(list)
        for finding in plan.findings:
            self._findings[finding.subject].append(finding)

    def explain(self, subject: Pod | Node | Workload) -> Explanation:
        if isinstance(subject, Node):
            return self._of_node(subject)
        if isinstance(subject, Pod):
            title, pods = f"{subject.namespace}/Pod/{subject.name}", [subject]
        else:
            title, pods = subject.key, list(subject.pods)
        fates = list(map(self._fate, pods))
        findings = {id(each): each for pod in pods for each in self._about(pod)}
        # One that is Pending has the most to learn from the nodes, and then one that moves.
        asking = (each for each in fates if not (each.pod.finished or each.pod.belongs_to_node))
        first = min(asking, key=lambda each: (bool(each.pod.node), not each.wave), default=None)
        asked = first.pod if first else None
        objections = self._objections(asked) if asked else None
        return Explanation(title, fates, list(findings.values()), asked, objections)

    def _about(self, pod: Pod) -> list[Finding]:
        """Those of its workload, its node and its team."""
        subjects = [self._snapshot.title_of(pod), f"node/{pod.node}"]
        teams = (s.quota for s in self._plan.quotas if pod.namespace in s.quota.namespaces)
        subjects += (f"quota/{team.name}" for team in teams if not pod.node)
        return [finding for subject in subjects for finding in self._findings.get(subject, ())]

    def _fate(self, pod: Pod) -> Fate:
        if pod.uid in self._planned:
            return self._planned[pod.uid]
        reasons = self._refusals.get(pod.key) or [self._unmoved(pod)]
        # Youth passes by itself, so any other reason tells more.
        reasons = sorted(reasons, key=lambda each: each.startswith(Reason.TOO_YOUNG))
        return Fate(pod, "Stays" if pod.node else "Waits", reasons)

    def _unmoved(self, pod: Pod) -> str:
        findings = self._about(pod)
        if pod.gates:
            return f"it is behind the scheduling gate {', '.join(pod.gates)}"
        if unmet := dict.fromkeys(finding.goal for finding in findings if not finding.met):
            if reason := next(iter(self._plan.cut_short.values()), None):
                return f"the plan is cut short: {reason}"
            return f"no move was found that would gain for {' or '.join(unmet)}"
        if not pod.node:
            retires = "; retire takes only pods that have a node" * any(
                goal.name == "retire" for goal in self._plan.goals
            )
            return f"it is Pending, and no goal makes room for it{retires}"
        if pod.finished:
            return f"it has {pod.phase.lower()}, and no goal removes it"
        return "the other moves are enough" if findings else "every goal is content with it"

    def _objections(self, pod: Pod) -> Mapping[str, Sequence[str]]:
        snapshot, placement = self._snapshot, Placement(self._snapshot)
        uid = pod.uid
        pod = placement.remove(uid) if uid in placement.pods else snapshot.pods_by_uid[uid]
        asking = snapshot.replacement_for(pod) if pod.node else pod
        objections = objections_to(asking, placement)
        unsuitable = Suitability(snapshot).filter_for(asking)

        def of(node: Node) -> list[str]:
            found = closed_because(node, self._scope), *objections(node), unsuitable(node)
            return list(dict.fromkeys(filter(None, found)))

        return {name: of(node) for name, node in snapshot.nodes.items()}

    def _of_node(self, node: Node) -> Explanation:
        there = [p for p in (*self._snapshot.pods, *self._snapshot.failed) if p.node == node.name]
        arriving = (f for f in self._planned.values() if f.target == node.name != f.pod.node)
        subject, fates = f"node/{node.name}", [*map(self._fate, there), *arriving]
        findings, closed = self._findings.get(subject, []), closed_because(node, self._scope)
        return Explanation(subject, fates, findings, closed=closed, emptying=self._emptying(node))

    def _emptying(self, node: Node) -> Emptying:
        """Asks the planner to pack a cluster in which no other node may be removed."""
        kept = {names.SCALE_DOWN_DISABLED: "true"}
        nodes = {
            name: structs.replace(each, annotations={**each.annotations, **kept})
            for name, each in self._snapshot.nodes.items()
        }
        nodes[node.name] = self._snapshot.nodes[node.name]
        pack = structs.replace(self._policy.goal(PackSettings) or PackSettings(), prices=None)
        limits = self._policy.limits.without_totals()
        policy = structs.replace(self._policy, goals=(GoalEntry(pack=pack),), limits=limits)
        made = make_plan(replace(self._snapshot, nodes=nodes), policy, self._history)
        unmet = (f for f in made.findings if f.subject == f"node/{node.name}" and not f.met)
        moved = {move.pod.uid for move in made.moves}
        there = (pod for pod in self._snapshot.pods if pod.node == node.name)
        left = {p.key for p in there if p.keeps_node_in_use and p.uid not in moved}
        if not left:
            return Emptying(len(moved), [])
        obstacles = [text for finding in unmet for text in finding.obstacles]
        # There is no finding where the sum of all requests rules it out.
        protected = refusal_texts(each for each in made.refusals if each.pod in left)
        no_room = "the other nodes have too little room left in all"
        why = no_gain_because(node, self._scope) or no_room
        return Emptying(None, obstacles or [*protected, why])


def _planned(plan: Plan) -> Iterator[Fate]:
    for number, wave in enumerate(plan.waves, 1):
        for move in wave.moves:
            unplaced: Verdict = "Displaced" if move.displaces else "Removed"
            verdict: Verdict = "Moves" if move.target else unplaced
            yield Fate(move.pod, verdict, [move.reason], move.target, number, move.discards)
        for start in wave.starts:
            yield Fate(start.pod, "Starts", ["room is made for it"], start.target, number)
