"""What a plan says about quotas."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from trimtab.model.crd.quotas import Quota
from trimtab.model.results.plan import Finding, GoalScore, Plan, QuotaSummary, RankScore
from trimtab.planning.diagnosis.obstacles import refusal_texts
from trimtab.planning.goals.quota.borrowers import Borrowers
from trimtab.planning.goals.quota.entitlements import Entitlements
from trimtab.planning.goals.quota.rounds import Reclaim
from trimtab.quotas.usage import Usage

_UNSTEERED = "a reclaim needs execution.steering Nominate, to hold the room"


def with_reclaim(rest: Plan, reclaim: Reclaim) -> Plan:
    """`rest` is for the other goals, on the cluster as the reclaim leaves it."""
    before, after = len(reclaim.before.entitled), len(reclaim.after.entitled)
    evictions = sum(len(wave.moves) for wave in reclaim.waves)
    proved = reclaim.proved and (rest.steered or not reclaim.after.pods)
    bound = after if proved and not reclaim.stop_reasons else 0
    score = RankScore("guaranteed", before, after, bound)
    started = {start.pod.key for wave in reclaim.waves for start in wave.starts}
    stop_reasons = {**reclaim.stop_reasons, **rest.cut_short}
    findings = _findings(reclaim, next(iter(stop_reasons.values()), None), rest.steered)
    refusals = (each for each in rest.refusals if each.pod not in started)
    return replace(
        rest,
        waves=(*reclaim.waves, *rest.waves),
        goals=tuple(GoalScore(g.name, (score,)) if g.name == "quota" else g for g in rest.goals),
        findings=(*findings, *rest.findings),
        refusals=(*refusals, *reclaim.after.refusals),
        # One eviction might serve the reclaim and another goal.
        lower_bound=(evictions if proved else 1) if evictions else rest.lower_bound,
        optimal=rest.optimal and proved and not (evictions and rest.waves),
        cut_short=stop_reasons,
        pending=reclaim.before.snapshot.count_pending(),
        quotas=tuple(_summaries(reclaim.before, reclaim.after)),
    )


def _summaries(before: Entitlements, after: Entitlements) -> Iterator[QuotaSummary]:
    tree = before.tree
    now, later = (Usage(tree, (p for p in c.snapshot.pods if p.node)) for c in (before, after))
    waiting = [pod.namespace for pod in before.pending]
    # The replacements of displaced pods wait too.
    still = (p for p in after.snapshot.pods if not (p.node or p.terminating))
    uids = {pod.uid for pod in before.pending} | {p.uid for p in before.snapshot.pods if p.node}
    left = [pod.namespace for pod in still if pod.uid in uids and pod.namespace in tree.leaf_of]
    pending, later_pending = (
        Counter(q for namespace in each for q in tree.leaf_of[namespace].path)
        for each in (waiting, left)
    )
    for quota in tree.quotas:
        used, then = ({name: u.of[quota][name] for name in tree.resources} for u in (now, later))
        yield QuotaSummary(quota, used, then, pending[quota], later_pending[quota])


def _findings(reclaim: Reclaim, reason: str | None, steered: bool) -> Iterator[Finding]:
    tree = reclaim.before.tree
    before = Counter(tree.leaf_of[pod.namespace] for pod in reclaim.before.entitled)
    after = Counter(tree.leaf_of[pod.namespace] for pod in reclaim.after.entitled)
    for leaf in (quota for quota in tree.quotas if before[quota] or after[quota]):
        counts = {"Pending": before[leaf]}, {"Pending": after[leaf]}
        found = _obstacles(reclaim, leaf, reason if steered else _UNSTEERED) if after[leaf] else ()
        obstacles = tuple(dict.fromkeys(found))
        subject, text = f"quota/{leaf.name}", "no Pending pod within its min"
        yield Finding("quota", subject, "", text, *counts, 1, not after[leaf], obstacles)


def _obstacles(reclaim: Reclaim, leaf: Quota, reason: str | None) -> Iterator[str]:
    entitlements = reclaim.after
    own = {pod.key for pod in entitlements.pending if pod.namespace in leaf.namespaces}
    refusals = refusal_texts(each for each in entitlements.refusals if each.pod in own)
    yield from refusals
    if refusals and not any(pod.key in own for pod in entitlements.pods):
        return
    found = [reason] if reason else list(reclaim.hindrances)
    for borrowers in reclaim.tried if not reason else ():
        found += _of_borrowers(borrowers, leaf)
    yield from found or [
        "the borrowed pods that may go free too little, with each team kept at its min, "
        "each budget kept, and each workload left a replica"
    ]


def _of_borrowers(borrowers: Borrowers, leaf: Quota) -> Iterator[str]:
    problem = borrowers.problem
    if not (own := [g for g in borrowers.candidates if g.sample.namespace in leaf.namespaces]):
        return
    if not any(problem.index.admitting(group).any() for group in own):
        yield f"no node admits {own[0].title}"
        return
    idle = [pod.key for pod in borrowers.entitlements.pending if not pod.quota_gated]
    if borrowers.at_ceiling and idle:
        yield f"Pending pods that may not be evicted take up the ceiling, such as {idle[0]}"
    if not borrowers.borrowing:
        yield f"no team has a whole pod above its min of {', '.join(sorted(borrowers.scarce))}"
    pods = (pod for group in borrowers.borrowing for each in group.pods.values() for pod in each)
    yield from refusal_texts(each for pod in pods for each in problem.refusals.get(pod.uid, ()))
    yield from (f"{title}: {why}" for title, why in borrowers.spared.items())
