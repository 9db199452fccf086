"""Tiny random clusters, and their best plans found by trying everything.

It shares no code with the planner: the rules are written out again from their definitions.
"""

import random
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations, product

from support.manifests import (
    HOST,
    ZONE,
    App,
    apart_from,
    node,
    policy,
    spread_rule,
    spreading,
    term,
)


@dataclass(frozen=True)
class Service:
    name: str
    cpu: int
    priority: int
    pinned: bool
    zone: str | None
    avoids: str | None
    rules: tuple
    """Each a key, a skew, and whether it is hard."""
    at_once: int


class Tiny:
    def __init__(self, seed):
        dice = random.Random(seed)
        self.zone = {f"n{i}": dice.choice("abc") for i in range(dice.randint(2, 4))}
        self.keys = dice.choice([[ZONE, HOST], [HOST], [HOST, ZONE], [ZONE], []])
        self.skew = dice.choice([1, 1, 1, 2])
        self.limit = dice.choice([1, 2, 50, 50, 50, 50])
        self.pods, start = [], []
        names = ["x", "y", "z"][: dice.randint(1, 3)]
        for name in names:
            replicas = min(dice.randint(2, 6 - len(names)), 7 - len(start))
            if replicas < 2:
                break
            service = self._service(dice, name, names, replicas)
            favourites = dice.sample(list(self.zone), dice.randint(1, 2))
            self.pods += [service] * replicas
            start += [dice.choice(favourites) for _ in range(replicas)]
        self.start = tuple(start)
        self.cpu = {
            name: max(2, self._load(self.start, name) + dice.choice([0, 0, 1, 2, 6]))
            for name in self.zone
        }
        self.services = list(dict.fromkeys(self.pods))
        self.survive = {
            "topologyKey": dice.choice([HOST, ZONE]),
            "minSurvivors": dice.randint(1, 3),
        }
        self.goals = dice.choice(
            [["spread"]] * 3 + [["survive"], ["survive", "spread"], ["spread", "survive"]]
        )

    def policy(self):
        settings = {
            "spread": {"topologyKeys": self.keys, "maxSkew": self.skew},
            "survive": self.survive,
        }
        limits = {"maxEvictions": self.limit, "maxPlanningTime": "1h"}
        return policy(goals=[{name: settings[name]} for name in self.goals], limits=limits)

    def _service(self, dice, name, names, replicas):
        keys = dice.choice([[], [], [ZONE], [HOST], [ZONE, HOST]])
        return Service(
            name,
            cpu=dice.randint(1, 3),
            priority=dice.choice([0, 0, 10]),
            pinned=dice.random() < 0.1,
            zone=dice.choice(list(self.zone.values())) if dice.random() < 0.15 else None,
            avoids=dice.choice(names) if dice.random() < 0.2 else None,
            rules=tuple((key, dice.choice([1, 1, 2]), dice.random() < 0.5) for key in keys),
            at_once=min(dice.choice([1, 1, 2]), replicas - 1),
        )

    def manifests(self):
        yield from (node(name, zone, self.cpu[name]) for name, zone in self.zone.items())
        for each in self.services:
            rules = (spread_rule(each.name, k, hard, maxSkew=s) for k, s, hard in each.rules)
            pod = {"priority": each.priority, **spreading(*rules)}
            pod |= apart_from(term(each.avoids)) if each.avoids else {}
            pod |= {"nodeSelector": {ZONE: each.zone}} if each.zone else {}
            yield App(
                each.name,
                Counter(self._seats(self.start, each)),
                each.cpu,
                pod=pod,
                annotations={"trimtab.dev/protect": "true"} if each.pinned else {},
                budget={"maxUnavailable": each.at_once} if each.at_once > 1 else None,
            )

    def best(self):
        """The least score, then evictions, then victims of high priority, that can be reached."""
        choices = [[seat] if pod.pinned else self.zone for pod, seat in self._placed(self.start)]
        layouts = sorted(
            (self._value(layout), layout)
            for layout in product(*choices)
            if len(self._moved(self.start, layout)) <= self.limit and self._holds(layout)
        )
        return next(value for value, layout in layouts if self._reaches(self.start, layout))

    def _value(self, layout):
        moved = self._moved(self.start, layout)
        return self._score(layout), len(moved), sum(self.pods[i].priority > 0 for i in moved)

    def _score(self, layout):
        scores = {"spread": self._spread_score, "survive": self._survive_score}
        return tuple(rank for name in self.goals for rank in scores[name](layout))

    def _survive_score(self, layout):
        score = 0
        for each in self.services:
            replicas = self.pods.count(each)
            wanted = min(self.survive["minSurvivors"], replicas - 1)
            for lost in self._default_counts(layout, each, self.survive["topologyKey"]):
                score += sum(range(1 + wanted - (replicas - lost)))
        return [score]

    def _spread_score(self, layout):
        score = [0] * (2 + len(self.keys))
        for each in self.services:
            for key, skew, hard in each.rules:
                score[not hard] += _penalty(self._own_counts(layout, each, key).values(), skew)
            for rank, key in enumerate(self.keys, 2):
                if key not in (rule[0] for rule in each.rules):
                    score[rank] += _penalty(self._default_counts(layout, each, key), self.skew)
        return tuple(score)

    def _domain(self, name, key):
        return name if key == HOST else self.zone[name]

    def _welcoming(self, service):
        return [name for name, zone in self.zone.items() if service.zone in (None, zone)]

    def _own_counts(self, layout, service, key):
        nodes = self._welcoming(service)
        counts = Counter(self._domain(n, key) for n in self._seats(layout, service) if n in nodes)
        return {self._domain(name, key): counts[self._domain(name, key)] for name in nodes}

    def _default_counts(self, layout, service, key):
        nodes = [*self._welcoming(service), *self._seats(self.start, service)]
        counts = Counter(self._domain(name, key) for name in self._seats(layout, service))
        return [counts[domain] for domain in {self._domain(name, key) for name in nodes}]

    def _placed(self, layout):
        return [(pod, seat) for pod, seat in zip(self.pods, layout, strict=True) if seat]

    def _seats(self, layout, service):
        return [seat for pod, seat in self._placed(layout) if pod == service]

    def _load(self, layout, name):
        return sum(pod.cpu for pod, seat in self._placed(layout) if seat == name)

    @staticmethod
    def _moved(before, after):
        return [index for index, seat in enumerate(after) if seat != before[index]]

    def _schedulable(self, layout, index, name):
        service, others = self.pods[index], _with(layout, index, None)
        if name not in self._welcoming(service):
            return False
        for pod, seat in self._placed(others):
            if seat == name and (pod.name == service.avoids or pod.avoids == service.name):
                return False
        for key, skew, hard in service.rules:
            counts = self._own_counts(others, service, key)
            if hard and counts[self._domain(name, key)] + 1 - min(counts.values()) > skew:
                return False
        return self._load(others, name) + service.cpu <= self.cpu[name]

    def _holds(self, layout):
        return all(self._schedulable(layout, i, layout[i]) for i in self._moved(self.start, layout))

    @cache  # noqa: B019
    def _reaches(self, layout, goal):
        left = self._moved(layout, goal)
        waves = (wave for size in range(len(left)) for wave in combinations(left, size + 1))
        for wave in waves:
            if all(n <= pod.at_once for pod, n in Counter(self.pods[i] for i in wave).items()):
                result = (self._after_wave(layout, order, goal) for order in permutations(wave))
                if (landed := next(filter(None, result), None)) and self._reaches(landed, goal):
                    return True
        return not left

    def _after_wave(self, layout, order, goal):
        layout = tuple(None if index in order else seat for index, seat in enumerate(layout))
        for index in order:
            if not self._schedulable(layout, index, goal[index]):
                return None
            layout = _with(layout, index, goal[index])
        return layout


def _with(layout, index, seat):
    return (*layout[:index], seat, *layout[index + 1 :])


def _penalty(counts, skew):
    return min(
        sum(sum(range(1 + max(count - level - skew, level - count, 0))) for count in counts)
        for level in range(max(counts, default=0) + 1)
    )
