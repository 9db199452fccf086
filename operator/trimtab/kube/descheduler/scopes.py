"""Deals the strategies out to policies, each of which has one scope and one set of protections.

A workload follows only the oldest policy that selects it. So profiles with the same scope share a
policy, and one whose scope lies within another's comes first and takes that one's goals along.
"""

import re
from dataclasses import dataclass, replace
from itertools import combinations
from unicodedata import normalize

from trimtab.kube.descheduler import selectors
from trimtab.kube.descheduler.evictor import Reach
from trimtab.kube.descheduler.fields import Effect, word
from trimtab.kube.descheduler.goals import compatible
from trimtab.kube.descheduler.selectors import NAMESPACE_NAME
from trimtab.kube.descheduler.versions import Strategy
from trimtab.model.selectors import Requirement

_Scope = tuple[frozenset[Requirement], ...]
"""For nodes, namespaces and pods."""
MOST_PROFILES = 64


@dataclass(frozen=True)
class Part:
    """What becomes one policy."""

    name: str
    strategies: list[Strategy]
    reach: Reach


def parts_of(strategies: list[Strategy]) -> list[Part]:
    profiles: dict[int, list[Strategy]] = {}
    for each in strategies:
        profiles.setdefault(id(each.profile), []).append(each)
    if len(profiles) > MOST_PROFILES:
        raise strategies[0].place.error(f"more than {MOST_PROFILES} profiles are too many")
    own: dict[_Scope, list[Strategy]] = {}
    for members in map(compatible, profiles.values()):
        scope = _scope_of(members)
        own.setdefault(next((s for s in own if _is_same(s, scope)), scope), []).extend(members)
    wider = {s: [other for other in own if other != s and _lies_within(s, other)] for s in own}
    in_order = sorted(own, key=lambda scope: -len(wider[scope]))
    overlapping = [pair for pair in combinations(in_order, 2) if _overlap(*pair)]
    for first, second in overlapping:
        text = "pods that an earlier policy selects too follow only that one"
        for each in own[second] if second not in wider[first] else ():
            each.place.remark(Effect.APPROXIMATE, text)
    names = _names([own[scope][0] for scope in in_order], numbered=bool(overlapping))
    return [
        _part(name, scope, own[scope], [each for other in wider[scope] for each in own[other]])
        for name, scope in zip(names, in_order, strict=True)
    ]


def _scope_of(strategies: list[Strategy]) -> _Scope:
    """The pods that every strategy may touch. One for retire can list its own namespaces."""
    reaches = [each.reach for each in strategies]
    namespaces = set.intersection(*(reach.namespaces for reach in reaches))
    for each in strategies:
        lists_own = each.wish.goal == "retire"
        namespaces |= {r for r in each.reach.namespaces if not lists_own or r.key != NAMESPACE_NAME}
    nodes, pods = (
        (r for each in reaches for r in each.nodes),
        (r for each in reaches for r in each.pods),
    )
    return frozenset(nodes), frozenset(namespaces), frozenset(pods)


def _lies_within(narrow: _Scope, wide: _Scope) -> bool:
    pairs = zip(narrow, wide, strict=True)
    return all(selectors.implies(own, each) for own, theirs in pairs for each in theirs)


def _is_same(first: _Scope, second: _Scope) -> bool:
    return _lies_within(first, second) and _lies_within(second, first)


def _overlap(first: _Scope, second: _Scope) -> bool:
    return all(selectors.combined(a | b)[1] for a, b in zip(first, second, strict=True))


def _names(firsts: list[Strategy], numbered: bool) -> list[str]:
    """Of policies that were created in the same second, the first by name counts as older."""
    if len(firsts) == 1:
        return ["default"]
    given = (word(each.profile["name"].value or "") if each.profile else "" for each in firsts)
    plain = (normalize("NFKD", name).encode("ascii", "ignore").decode().lower() for name in given)
    names = [re.sub("[^a-z0-9]+", "-", name)[:50].strip("-") or "profile" for name in plain]
    if numbered or len(set(names)) < len(names):
        width = len(str(len(names)))
        return [f"p{number:0{width}}-{name}" for number, name in enumerate(names, 1)]
    return names


def _part(name: str, scope: _Scope, own: list[Strategy], inherited: list[Strategy]) -> Part:
    strategies = compatible([*own, *inherited])
    reaches = [each.reach for each in strategies]
    classes = sorted({reach.priority_class for reach in reaches} - {""})
    nodes, namespaces, pods = map(set, scope)
    shared = Reach(
        nodes=nodes,
        namespaces=namespaces,
        pods=pods,
        allow=set.intersection(*(reach.allow for reach in reaches)),
        also={each for reach in reaches for each in reach.also},
        min_age=max((r.min_age for r in reaches if r.min_age is not None), default=None),
        priority=min((r.priority for r in reaches if r.priority is not None), default=None),
        priority_class=classes[0] if classes else "",
        min_replicas=max(reach.min_replicas for reach in reaches),
    )
    for each in strategies:
        if each.reach.priority_class not in ("", shared.priority_class):
            text = f"a policy has one priority class as its threshold, here {classes[0]:.60}"
            each.place.remark(Effect.WIDER, text)
        elif _is_narrowed(each, shared, is_own=any(each is other for other in own)):
            text = (
                "a policy has one scope, so its other strategies' filters and protections apply too"
            )
            each.place.remark(Effect.APPROXIMATE, text)
    return Part(name, [_with_namespaces(each, shared) for each in strategies], shared)


def _is_narrowed(strategy: Strategy, shared: Reach, is_own: bool) -> bool:
    """What an inherited one loses here, the wider policy has."""
    reach = strategy.reach
    scopes = [tuple(map(frozenset, (r.nodes, r.namespaces, r.pods))) for r in (reach, shared)]
    protections = replace(reach, nodes=shared.nodes, namespaces=shared.namespaces, pods=shared.pods)
    return protections != shared or (is_own and not _lies_within(*scopes))


def _with_namespaces(strategy: Strategy, shared: Reach) -> Strategy:
    rest = [r for r in strategy.reach.namespaces if not selectors.implies(shared.namespaces, r)]
    if not (rest and strategy.wish.goal == "retire"):
        return strategy
    requirements, possible = selectors.combined(rest)
    fields = {"In": "namespaces", "NotIn": "excludeNamespaces"}
    listed = {fields[r.operator]: list(r.values) for r in requirements if r.operator in fields}
    # No namespace has this name.
    listed = listed if possible else {"namespaces": ["-"]}
    entries = [entry | listed for entry in strategy.wish.settings["matching"]]
    return replace(strategy, wish=replace(strategy.wish, settings={"matching": entries}))
