"""What `trimtab run` does and prints."""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

import click

from trimtab.controller.reconciler import CRD_WAIT, Reconciler, await_policies
from trimtab.cycle import Cycle, CycleRequest
from trimtab.execution.core.observer import Observer
from trimtab.kube.client.api import Api
from trimtab.kube.live.policy_store import PolicyStore
from trimtab.kube.live.release_policy import ReleasePolicy
from trimtab.kube.use.meter import Meter
from trimtab.kube.webhooks.address import Address
from trimtab.logs import log
from trimtab.model.crd.goals import QuotaSettings
from trimtab.model.crd.policy import NamedPolicy, Policy
from trimtab.model.errors import InputError, TrimtabError
from trimtab.model.results.outcome import Ending, Outcome, Progress
from trimtab.model.results.plan import Plan
from trimtab.model.results.saved_plan import SavedPlan
from trimtab.report.data import Document, outcome_document, serialised
from trimtab.report.outcome import outcome_table
from trimtab.report.screen import LINES, Next
from trimtab.report.table import plan_table

if TYPE_CHECKING:
    from trimtab.cli.live_progress import LiveProgress


class ShownProgress(Observer):
    """On a terminal, from the first move until it is closed."""

    def __init__(self, output: str) -> None:
        self._watched = output == "table" and sys.stderr.isatty()
        self._display: LiveProgress | None = None

    def progressed(self, progress: Progress) -> None:
        if self._watched:
            from trimtab.cli.live_progress import LiveProgress

            self._display = self._display or LiveProgress()
            self._display.show(progress)

    def close(self) -> None:
        if self._display:
            self._display.close()
        self._display = None


class Runs(ShownProgress):
    def __init__(
        self,
        api: Api,
        address: Address | None,
        output: str,
        stopped: Callable[[], str | None],
        meter: Meter | None = None,
        lines: int | None = LINES,
        then: Callable[[Outcome, NamedPolicy], Next | None] = lambda *_: None,
    ) -> None:
        # The plan and what came of it share the screen.
        self._lines, self._then = lines and lines // 2, then
        self._api, self._address, self._output, self._stopped = api, address, output, stopped
        self._cycle = Cycle(api, stopped, meter=meter)
        super().__init__(output)
        self.fell_short = False
        """Whether any run so far has left work undone."""

    def planned(self, plan: Plan, blocked_by: str) -> None:
        self._say(f"{plan_table(plan, lines=self._lines)}\n")

    def of_file(self, policy: NamedPolicy, saved: SavedPlan | None = None) -> None:
        """A saved plan that is not carried out in full is a failure, whatever kept it."""
        if saved and (why := policy.spec.bars_evictions(time.time())):
            raise TrimtabError(f"the saved plan was not carried out: {why}")
        _warn_of_ceilings(policy.spec)
        with closing(self):
            outcome = self._cycle.run(CycleRequest(policy, saved=saved), self._address, self)
        self.fell_short |= outcome.fell_short
        self._say(outcome_table(outcome, self._then(outcome, policy), self._lines))
        self._emit(outcome_document(outcome))
        if outcome.ending is Ending.FAILED or (saved and outcome.ending is not Ending.COMPLETED):
            raise TrimtabError(outcome.message)

    def of_release(self, config_map: str, patience: float) -> None:
        """If its policy is not valid, the others still run, and so does the clean-up."""
        await_policies(PolicyStore(self._api), CRD_WAIT, self._stopped, at_least=0)
        release = ReleasePolicy(self._api, config_map)
        try:
            release.apply()
        except InputError:
            self.of_cluster(0, release)
            raise
        self.of_cluster(patience, release)

    def of_cluster(self, patience: float, release: ReleasePolicy | None = None) -> None:
        policies = await_policies(PolicyStore(self._api), patience, self._stopped, at_least=1)
        if patience and not policies:
            raise TrimtabError(self._stopped() or "no RebalancePolicy appeared in time")
        if not policies:
            log.warning("the cluster has no RebalancePolicy; create one, or pass --policy")
            self._cycle.recover()
        documents, errors = [], []
        for policy in policies:
            self._say(f"RebalancePolicy {policy.name}\n")
            _warn_of_ceilings(policy.spec)
            with closing(self):
                reconciler = Reconciler(self._api, self._cycle, policy, self, release)
                done = reconciler.reconcile(self._address)
            document: Document = {"name": policy.name, "error": done.error and str(done.error)}
            if done.outcome:
                self.fell_short |= done.outcome.fell_short
                then = None
                if policy is policies[-1] and isinstance(policy.spec, Policy):
                    then = self._then(done.outcome, NamedPolicy(policy.name, policy.spec))
                self._say(outcome_table(done.outcome, then, self._lines) + "\n" * (not then))
                document |= outcome_document(done.outcome)
            documents.append(document)
            if done.error:
                errors.append(type(done.error)(f"RebalancePolicy {policy.name}: {done.error}"))
            if self._stopped():
                break
        self._emit({"policies": documents})
        for error in errors[:-1]:
            log.error(str(error))
        if errors or self._stopped():
            raise errors[-1] if errors else TrimtabError(self._stopped())

    def _say(self, text: str) -> None:
        if self._output == "table":
            click.echo(text)

    def _emit(self, document: Document) -> None:
        if self._output != "table":
            click.echo(serialised(document, self._output))


def _warn_of_ceilings(policy: object) -> None:
    if isinstance(policy, Policy) and any(e.enforce_max for e in policy.listed(QuotaSettings)):
        log.warning("quota.enforceMax holds pods only where `trimtab operator` runs this policy")
