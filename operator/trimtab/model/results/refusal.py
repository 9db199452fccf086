"""Why a pod stays where it is."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct


class Reason(StrEnum):
    DAEMON_SET = "DaemonSet"
    MIRROR = "Mirror"
    UNMANAGED = "Unmanaged"
    CUSTOM_OWNER = "CustomOwner"
    GROUP_RESTART = "GroupRestart"
    VIRTUAL_NODE = "VirtualNode"
    TERMINATING = "Terminating"
    TRIMTAB = "Trimtab"
    ROLLOUT = "Rollout"
    SCALING = "Scaling"
    UNAVAILABLE = "Unavailable"
    NODE_NAME = "NodeName"
    NODE_NOT_READY = "NodeNotReady"
    BUDGET = "Budget"
    SEVERAL_BUDGETS = "SeveralBudgets"
    OPT_OUT = "OptOut"
    OUT_OF_SCOPE = "OutOfScope"
    TOO_YOUNG = "TooYoung"
    UNMODELLED = "Unmodelled"
    VOLUME = "Volume"
    BACK_OFF = "BackOff"
    EVICTION_REFUSED = "EvictionRefused"
    OTHER_POLICY = "OtherPolicy"
    BYSTANDER = "Bystander"
    SERVED = "Served"
    SYSTEM_CRITICAL = "SystemCritical"
    LOCAL_STORAGE = "LocalStorage"
    SINGLE_REPLICA = "SingleReplica"
    JOB = "Job"
    GANG = "Gang"
    OTHER_SCHEDULER = "OtherScheduler"
    PERSISTENT_VOLUME = "PersistentVolume"
    WITHOUT_BUDGET = "WithoutBudget"
    ADDED_TOLERATION = "AddedToleration"
    RULE = "RebalanceRule"
    RESOURCE_CLAIM = "ResourceClaim"
    PRIORITY = "Priority"
    FEW_REPLICAS = "FewReplicas"


# Controllers and budgets take a moment to notice that a move has ended, or a workload has scaled.
PASSING = frozenset([Reason.BUDGET, Reason.UNAVAILABLE, Reason.SCALING, Reason.ROLLOUT])
NOT_OF_A_WORKLOAD = frozenset([Reason.DAEMON_SET, Reason.MIRROR, Reason.TERMINATING])
"""Such a pod keeps no node in use, and nobody would expect it to move."""


class Refusal(Struct, frozen=True):
    pod: str
    reason: Reason
    message: str
    node: str = ""


Grounds = Iterator[tuple[Reason, str]]
