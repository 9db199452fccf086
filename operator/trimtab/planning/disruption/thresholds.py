"""The protections by a pod's priority and by its workload's size."""

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.crd.policy import Protect
from trimtab.model.results.refusal import Grounds, Reason


class Thresholds:
    def __init__(self, protect: Protect, snapshot: Snapshot) -> None:
        self._protect, name = protect, protect.priority_class_threshold
        of_class = (pod.priority for pod in snapshot.pods if pod.priority_class == name)
        # A class that was made anew with another value leaves pods of both.
        self._of_class = min(of_class, default=None) if name else None

    def grounds(self, pod: Pod, workload: Workload) -> Grounds:
        protect = self._protect
        if (least := protect.priority_threshold) is not None and pod.priority >= least:
            yield Reason.PRIORITY, f"its priority reaches protect.priorityThreshold ({least})"
        if name := protect.priority_class_threshold:
            field = f"protect.priorityClassThreshold ({name})"
            if self._of_class is None:
                way_out = "give its value as protect.priorityThreshold"
                yield Reason.PRIORITY, f"no pod shows the value of {field}; {way_out}"
            elif pod.priority >= self._of_class:
                yield Reason.PRIORITY, f"its priority reaches {field}"
        if (fewest := protect.min_replicas or 0) > max(1, workload.replicas):
            yield Reason.FEW_REPLICAS, f"it has fewer replicas than protect.minReplicas ({fewest})"
