"""One cycle on a live cluster: take the Lease, clean up, plan, carry the plan out."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import structlog

from trimtab.execution.executor import Executor
from trimtab.execution.planning import plan_aloud
from trimtab.execution.wave import World
from trimtab.kube.address import Address
from trimtab.kube.api import Api
from trimtab.kube.cluster import LiveCluster
from trimtab.kube.lease import Lease, read_record
from trimtab.kube.leftovers import Leftovers, remove_leftovers
from trimtab.kube.webhook import Webhook
from trimtab.model.errors import ClusterError, ForbiddenError, InputError, TrimtabError
from trimtab.model.objects import Pod
from trimtab.model.outcome import Ending, Outcome
from trimtab.model.plan import Cut, Plan
from trimtab.model.policy import Policy
from trimtab.model.record import Record
from trimtab.model.units import seconds
from trimtab.planning.history import History

log = structlog.get_logger()


class SystemClock:
    now = staticmethod(time.time)
    monotonic = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)


class Cycle:
    def __init__(self, api: Api, stopped: Callable[[], str | None] = lambda: None) -> None:
        self._api, self._cluster, self._asked_to_stop = api, LiveCluster(api), stopped
        self._lease: Lease | None = None

    def plan(self, policy: Policy) -> Plan:
        """Writes nothing."""
        snapshot = self._cluster.snapshot()
        try:
            record = read_record(self._api)
        except ForbiddenError as error:
            log.warning(f"the plan disregards back-offs from earlier runs: {error}")
            record = Record()
        steered = policy.execution.steering != "None"
        return plan_aloud(snapshot, policy, History(record), steered, self._stopped)

    def clean_up(self, forget_back_offs: bool = False) -> Leftovers:
        with closing(Lease.acquire(self._api, self._stopped)) as lease:
            leftovers = remove_leftovers(self._api, self._cluster)
            if forget_back_offs:
                lease.save(Record())
            return leftovers

    def run(self, policy: Policy, address: Address | None, show: Callable[[Plan], None]) -> Outcome:
        if policy.mode == "Plan" or policy.suspend:
            if self._cluster.gated_pods():
                self.clean_up()
            show(plan := self.plan(policy))
            why = "spec.suspend is true" if policy.suspend else "spec.mode is Plan, not Apply"
            return Outcome(plan, Ending.REPORTED, why)
        if policy.execution.steering == "Nominate" and not address:
            raise InputError("execution.steering: Nominate needs --steer-address HOST:PORT")
        address = None if policy.execution.steering == "None" else address
        outcome = None
        try:
            with ExitStack() as undo:
                outcome = self._apply(policy, address, show, undo)
        except ClusterError as error:
            if outcome is None:
                raise
            message = f"{outcome.message}; " * bool(outcome.message)
            message += f"cleaning up failed, so run `trimtab cleanup`: {error}"
            outcome = replace(outcome, ending=Ending.FAILED, message=message)
        finally:
            self._lease = None
        return outcome

    def _apply(
        self, policy: Policy, address: Address | None, show: Callable[[Plan], None], undo: ExitStack
    ) -> Outcome:
        self._lease = lease = undo.enter_context(closing(Lease.acquire(self._api, self._stopped)))
        self._await_start(remove_leftovers(self._api, self._cluster).pods, policy)
        snapshot, history = self._cluster.snapshot(), History(lease.record)
        plan = plan_aloud(snapshot, policy, history, address is not None, self._stopped)
        webhook, steering = None, "Nominate" if address else "None"
        if policy.execution.steering == "Auto" and not address:
            log.info("steering is None, because there is no --steer-address")
        elif address and plan.waves:
            undo.callback(self._sweep, lease)
            webhook = undo.enter_context(closing(Webhook(self._api, address, lease, self._stopped)))
            try:
                webhook.aim(())
                log.info("steering is Nominate", address=str(address))
            except ClusterError as error:
                if policy.execution.steering == "Nominate" or self._stopped():
                    raise TrimtabError(self._stopped() or f"cannot steer: {error}") from None
                log.warning(f"steering is None: {error}")
                webhook, steering = None, "None"
                plan = plan_aloud(snapshot, policy, history, False, self._stopped)
        if reason := self._stopped():
            raise TrimtabError(reason)
        show(plan)
        if trouble := plan.cut_short.get(Cut.UNHEALTHY_NODES):
            return Outcome(plan, Ending.STOPPED, trouble, steering)
        world = World(self._cluster, SystemClock(), webhook, self._stopped)
        return Executor(policy, world, lease).execute(plan, steering)

    def _stopped(self) -> str | None:
        lost = self._lease is not None and not self._lease.held()
        return self._asked_to_stop() or ("the Lease was lost" if lost else None)

    def _sweep(self, lease: Lease) -> None:
        if lease.held():
            remove_leftovers(self._api, self._cluster)

    def _await_start(self, released: Sequence[Pod], policy: Policy) -> None:
        """A plan made before they are Ready would leave their workloads out."""
        give_up = time.monotonic() + seconds(policy.execution.ready_timeout)
        for pod in released:
            log.info("waiting for a released pod to start", pod=pod.key)
            while time.monotonic() < give_up and not self._stopped():
                found = self._cluster.pod(pod.namespace, pod.name)
                time.sleep(0.5)  # After the last look too: budgets trail pods by a moment.
                if found is None or found.finished or found.ready_since is not None:
                    break
