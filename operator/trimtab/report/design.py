"""A design, for people and for programs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain

from trimtab.model import names
from trimtab.model.cluster.objects import Resources
from trimtab.model.results.design import Design, Fleet
from trimtab.model.suggestions import some_of
from trimtab.model.units import amount_text
from trimtab.report.data import Document, amounts_document
from trimtab.report.overview import Overview
from trimtab.report.placement import requested_by_node
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.text import counted, have

_MOST_COLUMNS = 10
_TIGHT = ["The change is just enough, and leaves no room to spare."]


def design_text(design: Design, then: Next | None = None, lines: int | None = LINES) -> str:
    overview = design_overview(design)
    lead = (
        [*overview.wrong[:1], *overview.action]
        if design.conflict
        else [*overview.gain, *overview.risk]
    )
    return screen([overview.title, *lead], design_tables(design), (), then, lines)


def design_overview(design: Design) -> Overview:
    if design.conflict:
        return _of_conflict(design)
    placed = [pod for title in design.inputs.workloads for pod in design.pods[title]]
    workloads = counted(len(design.inputs.workloads), "workload")
    nodes = counted(len(design.nodes), "node")
    title = f"The {counted(len(placed), 'pod')} of {workloads} can run on {nodes}."
    gain = []
    if design.fleet:
        title, gain = _fleet(design, design.fleet), [title]
        if ratio := _gib_per_cpu(_wanted(design)):
            gain.append(f"The workloads want {ratio:g} GiB of memory for each CPU.")
    counts = _counts(design)
    exposed = [name for name in design.inputs.workloads if len(counts[name]) == 1]
    if safe := len(design.inputs.workloads) - len(exposed):
        gain.append(f"{have(safe, 'workload', 'keeps', 'keep')} a replica when any one node fails.")
    risk = list(_fullest(design))
    if exposed:
        risk.append(
            f"{have(len(exposed), 'workload', 'is', 'are')} on one node: {some_of(exposed, 2)}."
        )
    action = ["Nothing is changed. The layout below can be written out as manifests."]
    return Overview(title, ["Nothing: every demand is met."], action, gain or ["A layout."], risk)


def _of_conflict(design: Design) -> Overview:
    title, remedies = f"These demands cannot be met together: {design.cause}.", design.remedies
    wrong = [f"It takes {len(design.conflict):,} of the demands to conflict."]
    wrong[0] += " Fewer might conflict too." * (not design.smallest)
    if not remedies:
        action = ["No single change to the nodes, replicas or requests was found to help."]
        return Overview(title, wrong, action, ["Nothing."], ["Nothing, as nothing is changed."])
    first, *others = (f"{each.text}." for each in remedies)
    action = [
        f"The smallest change that was found to help: {first}",
        *(f"Or: {text}" for text in others),
    ]
    if remedies[0].ends_all:
        return Overview(title, wrong, action, ["With any one of them, a layout was found."], _TIGHT)
    action.append("That ends this conflict, and others remain.")
    return Overview(title, wrong, action, ["This conflict ends."], _TIGHT)


def _fullest(design: Design) -> Iterator[str]:
    used = requested_by_node(chain(*design.pods.values()))
    shares = (
        (amount / node.allocatable[name], node.name, name)
        for node in design.nodes
        for name, amount in used[node.name].items()
        if node.allocatable.get(name)
    )
    if fullest := max(shares, default=None):
        share, node, resource = fullest
        yield f"The fullest node is {node}, with {share:.0%} of its {resource} requested."


def design_tables(design: Design) -> list[Table]:
    if design.conflict:
        return [Table("In conflict", ("DEMAND",), [(str(each),) for each in design.conflict])]
    return [*([_machines(design.fleet)] if design.fleet else ()), _layout(design), _uses(design)]


def _gib_per_cpu(amounts: Resources) -> float | None:
    cpu, memory = amounts.get("cpu"), amounts.get("memory")
    return round(memory / 2**30 / (cpu / 1000), 2) if cpu and memory else None


def _wanted(design: Design) -> Resources:
    return sum((Counter(p.requests) for p in chain(*design.inputs.workloads.values())), Counter())


def _fleet(design: Design, fleet: Fleet) -> str:
    priced, size = fleet.counts[0][0].price is not None, counted(len(design.nodes), "node")
    best, cost = ("cheapest", f"{size} for {fleet.price:g}") if priced else ("smallest", size)
    if fleet.lower_bound == fleet.price:
        return f"The {best} fleet is {cost}."
    return f"The {best} fleet that was found is {cost}; none is below {fleet.lower_bound:g}."


def _machines(fleet: Fleet) -> Table:
    rows = []
    for machine, count in fleet.counts:
        gib, price = _gib_per_cpu(machine.model.allocatable) or 0, machine.price
        rows.append((machine.model.name, count, f"{gib:g}", "-" if price is None else f"{price:g}"))
    return Table("Fleet", ("MACHINE", "COUNT", "GIB PER CPU", "PRICE"), rows)


def _counts(design: Design) -> Mapping[str, Counter[str]]:
    return {title: Counter(sorted(pod.node for pod in pods)) for title, pods in design.pods.items()}


def _layout(design: Design) -> Table:
    counts, nodes = _counts(design), [node.name for node in design.nodes]
    # In a short list all are Deployments in one namespace, and that is no news.
    plain = len({title.rpartition("/")[0] for title in counts}) == 1
    named = {title.rpartition("/")[2] if plain else title: on for title, on in counts.items()}
    if len(nodes) <= _MOST_COLUMNS:
        grid = [(name, *(on[node] or "-" for node in nodes)) for name, on in named.items()]
        return Table("Replicas by node", ("WORKLOAD", *nodes), grid)
    rows = [(name, node, count) for name, on in named.items() for node, count in on.items()]
    return Table("Replicas by node", ("WORKLOAD", "NODE", "REPLICAS"), rows)


def _uses(design: Design) -> Table:
    used = requested_by_node(chain(*design.pods.values()))
    resources = sorted({name for each in used.values() for name in each})

    def use(name: str, amount: int, size: int) -> str:
        words = (f"{n / 1000:g}" if name == "cpu" else amount_text(name, n) for n in (amount, size))
        return f"{' of '.join(words)} ({amount / size:.0%})" if size else "-"

    rows = []
    for node in design.nodes:
        uses = (use(r, used[node.name][r], node.allocatable.get(r, 0)) for r in resources)
        rows.append((node.name, node.topology(names.ZONE) or "-", *uses))
    return Table("Nodes", ("NODE", "ZONE", *map(str.upper, resources)), rows)


def design_document(design: Design) -> Document:
    if design.conflict:
        conflict = [
            {"demand": type(each).__name__, **vars(each), "text": str(each)}
            for each in design.conflict
        ]
        return {
            "feasible": False,
            "conflict": conflict,
            "smallest": design.smallest,
            "cause": design.cause,
            "remedies": [{"text": e.text, "endsAll": e.ends_all} for e in design.remedies],
        }

    used, fleet = requested_by_node(chain(*design.pods.values())), design.fleet
    workloads = [{"workload": title, "nodes": dict(on)} for title, on in _counts(design).items()]
    return {
        "feasible": True,
        "workloads": workloads,
        "nodes": [
            {
                "name": n.name,
                "zone": n.topology(names.ZONE),
                "requested": amounts_document(used[n.name]),
                "allocatable": amounts_document(n.allocatable),
            }
            for n in design.nodes
        ],
        "gibPerCpu": _gib_per_cpu(_wanted(design)),
        "fleet": fleet
        and {
            "machines": {machine.model.name: count for machine, count in fleet.counts if count},
            "price": fleet.price,
            "lowerBound": fleet.lower_bound,
            "optimal": fleet.lower_bound == fleet.price,
        },
    }
