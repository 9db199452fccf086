"""Plans and outcomes for programs. Fields may be added here, but never renamed or removed."""

from dataclasses import asdict
from typing import Any

import msgspec
import yaml

from trimtab.model.cluster.objects import Resources
from trimtab.model.cluster.use import MeasuredUse
from trimtab.model.crd.policy import API_VERSION, KIND, NamedPolicy
from trimtab.model.results.outcome import Outcome
from trimtab.model.results.plan import Finding, Move, Plan, QuotaSummary, Start, Wave
from trimtab.model.results.what_if import Impact
from trimtab.model.units import amount_number
from trimtab.report.drain import drain_document

Document = dict[str, Any]


def plan_document(plan: Plan) -> Document:
    return {
        "nodes": plan.nodes,
        "pods": plan.pods,
        "evictions": len(plan.moves),
        "lowerBound": plan.lower_bound,
        "optimal": plan.optimal,
        "steered": plan.steered,
        "steering": plan.steering,
        "cutShort": [
            {"reason": cut.value, "message": text} for cut, text in plan.cut_short.items()
        ],
        "goals": [
            {
                "name": goal.name,
                "before": goal.before,
                "after": goal.after,
                "bound": goal.lower_bound,
                "ranks": [
                    {"name": r.name, "before": r.before, "after": r.after, "bound": r.lower_bound}
                    for r in goal.ranks
                ],
            }
            for goal in plan.goals
        ],
        "moves": [
            _move(move, number) | {"swap": wave.swap}
            for number, wave in enumerate(plan.waves, 1)
            for move in wave.moves
        ],
        "starts": [
            _start(start, number)
            for number, wave in enumerate(plan.waves, 1)
            for start in wave.starts
        ],
        "emptied": [node for wave in plan.waves for node in wave.empties],
        "waves": [_wave(wave, number) for number, wave in enumerate(plan.waves, 1)],
        "findings": list(map(finding_document, plan.findings)),
        "quotas": list(map(_summary, plan.quotas)),
        "refusals": [
            {"pod": refusal.pod, "reason": refusal.reason.value, "message": refusal.message}
            for refusal in plan.refusals
        ],
        **({"cordons": list(plan.cordons)} if plan.drain or plan.cordons else {}),
        **({"drain": drain_document(plan.drain)} if plan.drain else {}),
        **({"policy": policy_document(plan.policy)} if plan.policy else {}),
        **({"use": use_document(plan.use)} if plan.use else {}),
        **({"whatIf": _what_if(plan.what_if)} if plan.what_if else {}),
    }


def use_document(use: MeasuredUse) -> Document:
    return {
        "source": use.source,
        "hours": use.hours,
        "workloads": use.workloads,
        "measured": len(use.profiles),
        "trouble": use.trouble or None,
    }


def finding_document(finding: Finding) -> Document:
    return {
        "goal": finding.goal,
        "subject": finding.subject,
        "topologyKey": finding.topology_key,
        "wants": finding.wants,
        "domains": finding.domains,
        "unit": finding.unit,
        "before": dict(finding.before),
        "after": dict(finding.after),
        "met": finding.met,
        "obstacles": list(finding.obstacles),
    }


def _wave(wave: Wave, number: int) -> Document:
    return {
        "wave": number,
        "gain": list(wave.gain),
        "reclaim": wave.reclaim,
        "tainted": sorted(wave.shunned),
        "empties": list(wave.empties),
        "asGood": sorted({node for move in wave.moves for node in move.as_good}),
    }


def policy_document(policy: NamedPolicy) -> Document:
    spec = msgspec.json.decode(msgspec.json.encode(policy.spec))
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": policy.name},
        "spec": spec,
    }


def _what_if(impact: Impact) -> Document:
    return {
        "changes": list(impact.changes),
        "workloads": [asdict(effect) | {"down": effect.down} for effect in impact.effects],
        "unplaced": list(map(asdict, impact.unplaced)),
        "stalled": list(map(asdict, impact.stalled)),
        **(
            {"frees": dict(zip(("today", "rightSized"), map(asdict, impact.savings), strict=True))}
            if impact.savings
            else {}
        ),
    }


def outcome_document(outcome: Outcome) -> Document:
    attempts = [
        _move(attempt.move, attempt.wave)
        | {
            "result": attempt.result.value,
            "replacement": attempt.replacement or None,
            "landedOn": attempt.node or None,
            "message": attempt.message,
        }
        for attempt in outcome.attempts
    ]
    run = {
        "ending": outcome.ending.value,
        "message": outcome.message,
        "steering": outcome.steering or None,
        "evictions": outcome.evictions,
        "planned": outcome.planned,
        "replans": outcome.replans,
        "attempts": attempts,
        "skipped": _skipped(outcome),
        "starts": [_start(s.start, s.wave) | {"landedOn": s.node or None} for s in outcome.starts],
    }
    return plan_document(outcome.plan) | {"run": run}


def _skipped(outcome: Outcome) -> list[Document]:
    """A move that only a later plan had, and that was never tried, has no wave."""
    waves = {m.pod.uid: n for n, wave in enumerate(outcome.plan.waves, 1) for m in wave.moves}
    waves |= {each.move.pod.uid: each.wave for each in outcome.attempts}
    return [
        _move(each.move, waves.get(each.move.pod.uid))
        | {"whyNot": each.reason, "needless": each.needless}
        for each in outcome.skipped
    ]


def _move(move: Move, wave: int | None) -> Document:
    return {
        "wave": wave,
        "pod": move.pod.key,
        "uid": move.pod.uid,
        "workload": move.workload,
        "from": move.source,
        "to": move.target or None,
        "reason": move.reason,
        "surge": move.surge,
        "displaced": move.displaces,
        "discards": list(move.discards),
    }


def _summary(summary: QuotaSummary) -> Document:
    after = {"usedAfter": summary.used_after, "borrowedAfter": summary.borrowed_after}
    quota, amounts = summary.quota, {**summary.amounts, **after}
    return {
        "name": quota.name,
        "parent": quota.parent and quota.parent.name,
        "namespaces": list(quota.namespaces),
        **{field: amounts_document(each) for field, each in amounts.items()},
        "pending": summary.pending,
        "pendingAfter": summary.pending_after,
    }


def amounts_document(amounts: Resources) -> Document:
    return {name: amount_number(name, amount) for name, amount in amounts.items()}


def _start(start: Start, wave: int) -> Document:
    return {"wave": wave, "pod": start.pod.key, "workload": start.workload, "to": start.target}


def serialised(document: Document, form: str) -> str:
    if form == "yaml":
        return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False).rstrip("\n")
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode()
