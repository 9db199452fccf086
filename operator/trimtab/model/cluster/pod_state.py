"""What a pod's status says beyond its phase."""

from msgspec import Struct


class Condition(Struct, frozen=True, gc=False):
    type: str
    status: str
    reason: str
    since: float


class ContainerStates(Struct, frozen=True, gc=False):
    reasons: tuple[str, ...] = ()
    """Why they are waiting, or have terminated."""
    exit_codes: tuple[int, ...] = ()
    restarts: int = 0


class PodState(Struct, frozen=True, gc=False):
    reason: str = ""
    containers: ContainerStates = ContainerStates()
    init_containers: ContainerStates = ContainerStates()
    conditions: tuple[Condition, ...] = ()


NO_STATE = PodState()
