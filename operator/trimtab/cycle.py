"""One cycle on a live cluster: take the Lease, clean up, plan, carry the plan out."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from trimtab.execution.core.halt import STALE
from trimtab.execution.core.observer import Observer
from trimtab.execution.executor import Executor
from trimtab.execution.giving_up import give_up
from trimtab.execution.logged_planning import plan_with_logs
from trimtab.execution.record.breaker import with_breaker_as_of
from trimtab.execution.settling import first_snapshot
from trimtab.execution.waves.runner import ExecutionContext
from trimtab.kube.client.api import Api
from trimtab.kube.live.cleanup import (
    Leftovers,
    any_leftovers,
    release_quota_gates,
    remove_leftovers,
)
from trimtab.kube.live.cluster import LiveCluster
from trimtab.kube.live.cordons import cordon
from trimtab.kube.live.journal import LiveJournal
from trimtab.kube.live.lease import Lease, delete_operators_lease, read_record
from trimtab.kube.live.view import WatchedView
from trimtab.kube.use.meter import Meter
from trimtab.kube.webhooks.address import Address
from trimtab.kube.webhooks.steering import Webhook
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.record import Breaker, Record
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import NamedPolicy, Policy
from trimtab.model.errors import (
    BusyError,
    ClusterError,
    ForbiddenError,
    InputError,
    StalePlanError,
    TrimtabError,
)
from trimtab.model.results.outcome import Attempt, Ending, Outcome, Skipped
from trimtab.model.results.plan import Move, Plan, StopReason
from trimtab.model.results.saved_plan import SavedPlan
from trimtab.model.units import seconds
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.saved_plan import adopt, as_plan
from trimtab.renamed import serve_old_names
from trimtab.rule_reporter import RuleReporter


class SystemClock:
    now = staticmethod(time.time)
    monotonic = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)


@dataclass(frozen=True)
class CycleRequest:
    policy: NamedPolicy
    older_policies: Sequence[NamedPolicy] = ()
    recalled: Callable[[], str | None] = lambda: None
    """Why the policy no longer stands as given, if it does not."""
    saved: SavedPlan | None = None
    """If given, the only moves to make."""
    blocked_by: str | None = None
    """Why it may only plan, whatever the policy says."""

    @property
    def steering(self) -> str:
        if self.saved:
            return self.saved.steering if self.saved.moves else "None"
        return self.policy.spec.execution.steering

    def barred(self) -> str | None:
        return self.policy.spec.bars_evictions(time.time()) or self.recalled()


class Cycle:
    def __init__(
        self,
        api: Api,
        stopped: Callable[[], str | None] = lambda: None,
        view: WatchedView | None = None,
        meter: Meter | None = None,
    ) -> None:
        """With no `view`, each run has one of its own. With no `meter`, it asks the metrics API."""
        self._api, self._asked_to_stop = api, stopped
        self._cluster = LiveCluster(api, view, meter)
        self.meter, self.for_sizing = self._cluster.meter, self._cluster.for_sizing
        self._lease: Lease | None = None
        self._journal: LiveJournal | None = None
        self._unswept = False

    def read(self, request: CycleRequest) -> tuple[Snapshot, History]:
        policy, snapshot = request.policy, self._cluster.snapshot(request.policy.spec)
        try:
            record = with_breaker_as_of(read_record(self._api), snapshot, at_rest=False)
        except ForbiddenError as error:
            log.warning(f"the plan disregards back-offs from earlier runs: {error}")
            record = Record()
        return snapshot, History.of(record, policy.name, snapshot.now, request.older_policies)

    def plan(
        self, request: CycleRequest, observer: Observer | None = None, steered: bool = True
    ) -> Plan:
        """Writes nothing."""
        policy, (snapshot, history) = request.policy.spec, self.read(request)
        (observer or Observer()).saw(snapshot, history)
        steered &= policy.execution.may_nominate
        return plan_with_logs(snapshot, policy, history, steered, self._stopped)

    def look_again(self, request: CycleRequest, outcome: Outcome, observer: Observer) -> Plan:
        """What is left to do after a run."""
        self._fail_if_stopped()
        return self.plan(request, observer, outcome.plan.steered)

    def clean_up(
        self,
        forget_back_offs: bool = False,
        delete_lease: bool = False,
        reset_breaker: bool = False,
    ) -> Leftovers:
        with closing(Lease.acquire(self._api, self._stopped)) as lease:
            leftovers = remove_leftovers(self._api, self._cluster, True, self._journal_of(lease))
            released = release_quota_gates(self._api, self._cluster)
            if delete_lease:
                lease.delete()
                delete_operators_lease(self._api)
            elif forget_back_offs or reset_breaker:
                record = lease.record
                if forget_back_offs:
                    record = msgspec.structs.replace(record, back_offs={}, moves=())
                if reset_breaker:
                    record = msgspec.structs.replace(record, breaker=Breaker())
                lease.save(record)
            return replace(leftovers, pods=leftovers.pods + released)

    def recover(self, policy: Policy | None = None) -> None:
        """Clean up after a crash, but take the Lease only if there is any sign of one."""
        if not any_leftovers(self._api, self._cluster):
            return
        try:
            with closing(Lease.acquire(self._api, self._stopped, patient=False)) as lease:
                journal = self._journal_of(lease)
                released = remove_leftovers(self._api, self._cluster, journal=journal).pods
        except BusyError:  # They are no leftovers, but a live run's.
            return
        self._await_start(released, policy or Policy())

    def run(self, request: CycleRequest, address: Address | None, observer: Observer) -> Outcome:
        policy = request.policy.spec
        self.meter.expire()
        if why := policy.bars_evictions(time.time()) or request.blocked_by:
            self.recover(policy)
            observer.planned(plan := self.plan(request, observer), why)
            return Outcome(plan, Ending.REPORTED, why)
        steering = request.steering
        if steering == "Nominate" and not address:
            needs = "--steer-address HOST:PORT, or the chart's steering.enabled"
            asker = "a plan with steering" if request.saved else "execution.steering:"
            other = "; or plan under execution.steering: None" * bool(request.saved)
            raise InputError(f"{asker} Nominate needs {needs}{other}")
        address = address if steering in ("Auto", "Nominate") else None
        outcome = None
        try:
            with ExitStack() as undo:
                outcome = self._apply(request, address, observer, undo)
        except ClusterError as error:
            if outcome is None:
                raise
            message = f"{outcome.message}; " * bool(outcome.message)
            message += f"cleaning up failed, so run `trimtab cleanup`: {error}"
            outcome = replace(outcome, ending=Ending.FAILED, message=message)
        finally:
            self._lease = self._journal = None
            if self._unswept:  # The Lease was lost, but perhaps to nobody.
                self._unswept = False
                with suppress(TrimtabError):
                    self.recover(policy)
        return outcome

    def _apply(
        self, request: CycleRequest, address: Address | None, observer: Observer, undo: ExitStack
    ) -> Outcome:
        policy = request.policy.spec
        self._lease = lease = undo.enter_context(closing(Lease.acquire(self._api, self._stopped)))
        undo.enter_context(self._cluster.following())
        self._journal = journal = self._journal_of(lease)
        self._await_start(remove_leftovers(self._api, self._cluster, journal=journal).pods, policy)
        clock, older = SystemClock(), request.older_policies
        looking = self._cluster, clock, lease, request.policy, older, self._stopped
        snapshot, history = first_snapshot(*looking)
        observer.saw(snapshot, history)
        if saved := request.saved:
            try:
                plan = adopt(saved, snapshot, policy, history)
            except StalePlanError as error:
                return Outcome(as_plan((), saved, snapshot), Ending.STOPPED, f"{STALE}: {error}")
        else:
            plan = plan_with_logs(snapshot, policy, history, address is not None, self._stopped)
        if plan.has_work and (breaker := history.record.breaker).open:
            observer.planned(plan, why := str(breaker))
            skipped = tuple(Skipped(move, why) for move in plan.moves)
            return Outcome(plan, Ending.STOPPED, why, plan.steering, skipped=skipped)
        webhook = None
        if address and plan.waves:
            if not (webhook := self._steer(request.steering, address, lease, undo, observer)):
                plan = plan_with_logs(snapshot, policy, history, False, self._stopped)
        elif request.steering == "Auto" and plan.findings and not address:
            log.info("steering is None, because there is no --steer-address")
        self._fail_if_stopped()
        observer.planned(plan, "")
        if trouble := plan.cut_short.get(StopReason.UNHEALTHY_NODES):
            return Outcome(plan, Ending.STOPPED, trouble, plan.steering)
        asking = self._stopped, request.barred, observer, lease.is_leader
        cordoning = partial(cordon, self._api, request.policy.name)
        context = ExecutionContext(self._cluster, clock, webhook, *asking, journal, cordoning)
        if plan.waves and not address:
            undo.callback(self._sweep, lease)
        executor = Executor(request.policy, history, context, lease, saved is not None)
        # The sweep lifts taints as its last act, which keeps emptied nodes clear the longest.
        outcome = executor.execute(plan, plan.steering, lift_taints=webhook is None)
        RuleReporter(self._api, request.policy, snapshot).ran(outcome.attempts)
        return outcome

    def give_up(self, moves: Sequence[Move], request: CycleRequest) -> list[Attempt]:
        try:
            with closing(Lease.acquire(self._api, self._stopped)) as self._lease:
                snapshot, lease = self._cluster.snapshot(request.policy.spec), self._lease
                asking = self._stopped, request.barred, Observer(), lease.is_leader
                journal = self._journal_of(lease)
                context = ExecutionContext(self._cluster, SystemClock(), None, *asking, journal)
                attempts = give_up(moves, request.policy, snapshot, context, lease)
        finally:
            self._lease = None
        RuleReporter(self._api, request.policy, snapshot).ran(attempts)
        return attempts

    def _journal_of(self, lease: Lease) -> LiveJournal:
        return LiveJournal(self._api, self._cluster, lease)

    def _steer(
        self, steering: str, address: Address, lease: Lease, undo: ExitStack, observer: Observer
    ) -> Webhook | None:
        undo.callback(self._sweep, lease)
        webhook = undo.enter_context(closing(Webhook(self._api, address, lease, self._stopped)))
        try:
            webhook.aim(())
        except ClusterError as error:
            if not self._stopped():
                observer.tried_steering(str(error))
            if steering == "Nominate" or self._stopped():
                raise type(error)(self._stopped() or f"cannot steer: {error}") from None
            log.warning(f"steering is None: {error}")
            return None
        observer.tried_steering("")
        log.info("steering is Nominate", address=str(address))
        return webhook

    def _stopped(self) -> str | None:
        lost = self._lease is not None and not self._lease.is_leader()
        return self._asked_to_stop() or ("the Lease was lost" if lost else None)

    def _fail_if_stopped(self) -> None:
        if reason := self._stopped():
            raise TrimtabError(reason)

    def _sweep(self, lease: Lease) -> None:
        self._unswept = not lease.is_leader()
        if not self._unswept:
            remove_leftovers(self._api, self._cluster, journal=self._journal)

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


serve_old_names(__name__)
