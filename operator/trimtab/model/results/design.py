"""What `trimtab place` is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.model.cluster.objects import ClusterObject, Node, Pod


@dataclass(frozen=True)
class Machine:
    model: Node
    price: float | None


@dataclass(frozen=True)
class DesignInput:
    """Nodes or machines, and what is to run on them."""

    nodes: Sequence[Node]
    machines: Sequence[Machine]
    zones: Sequence[str]
    """A fleet's nodes are dealt out over these."""
    workloads: Mapping[str, Sequence[Pod]]
    """By title. The pods have no node."""
    daemons: Sequence[Pod]
    """Each runs on every node that admits it."""
    namespaces: Sequence[ClusterObject] = ()


@dataclass(frozen=True)
class Runs:
    workload: str
    replicas: int

    def __str__(self) -> str:
        return f"{self.workload} runs {self.replicas} replica{'s' * (self.replicas != 1)}"


@dataclass(frozen=True)
class Survives:
    workload: str
    key: str
    least: int

    def __str__(self) -> str:
        domain = self.key.rpartition("/")[2].replace("hostname", "node")
        return f"{self.workload} keeps {self.least} when any one {domain} fails"


@dataclass(frozen=True)
class Ceiling:
    resource: str
    percent: int

    def __str__(self) -> str:
        return f"no node has more than {self.percent}% of its {self.resource} requested"


Demand = Runs | Survives | Ceiling


@dataclass(frozen=True)
class Fleet:
    counts: Sequence[tuple[Machine, int]]
    price: float
    lower_bound: float
    """No fleet that meets the demands costs less."""


@dataclass(frozen=True)
class Remedy:
    """A change to what was asked, with which a layout was found."""

    text: str
    share: float
    """Its size, as a share of the amount that it changes."""
    ends_all: bool = True
    """If not, it ends the one conflict, and others remain."""


@dataclass(frozen=True)
class Design:
    inputs: DesignInput
    nodes: Sequence[Node] = ()
    pods: Mapping[str, Sequence[Pod]] = field(default_factory=dict)
    """By title, with their nodes; DaemonSets too."""
    fleet: Fleet | None = None
    conflict: Sequence[Demand] = ()
    smallest: bool = False
    """Whether it is proved that no fewer demands conflict."""
    cause: str = ""
    remedies: Sequence[Remedy] = ()
    """The smallest first."""
