"""Names of earlier releases that have no successor with their signature. Trimtab uses none."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any, TypeVar

import click

from trimtab.cli.printing import policy_notes, print_as, with_policy
from trimtab.controller.watch.manager import PODS
from trimtab.escaping import printable
from trimtab.execution.graph.in_flight import InFlight
from trimtab.execution.waves.runner import WaveRun
from trimtab.kube.client.api import Api
from trimtab.kube.client.reflector import Reflector
from trimtab.kube.files.policy_choice import Choice
from trimtab.kube.webhooks.address import Address
from trimtab.model.cluster.objects import Pod
from trimtab.model.names import SAFE_LOCAL_VOLUMES, SAFE_TO_EVICT
from trimtab.model.results.drain import Drain
from trimtab.model.results.eviction import Eviction
from trimtab.planning.goals.pack import fixed_cost, terms
from trimtab.planning.problem.definition import Problem
from trimtab.report.data import Document
from trimtab.report.evictions import eviction_table
from trimtab.report.screen import Table, screen
from trimtab.report.table import remaining_tables

MOST_FINDINGS, MOST_OBSTACLES, MOST_ROWS = 40, 4, 40
Item = TypeVar("Item")


@dataclass(eq=False)
class PodWatch:
    api: Api
    relisting: Callable[[], None]
    saw: Callable[[str | None, Any], None]
    alive: Callable[[bool], None]

    def start(self: Any, period: int, stop: threading.Event) -> None:
        run = Reflector(self.api, PODS, self).run
        threading.Thread(target=run, args=(period, stop), daemon=True).start()


class BackgroundServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, address: Address, handler: type[BaseRequestHandler]) -> None:
        super().__init__((address.host, address.port), handler, bind_and_activate=False)
        self.socket.close()
        self.socket = address.listen()
        threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def guarded_local_volumes(pod: Pod) -> list[str]:
    if pod.annotations.get(SAFE_TO_EVICT, "").strip().lower() == "true":
        return []
    listed = [name.strip() for name in pod.annotations.get(SAFE_LOCAL_VOLUMES, "").split(",")]
    return [name for name in pod.local_volumes if name not in listed]


def lopsidedness(model: Any, meter: Any) -> Any:
    return terms.lopsidedness(meter, model)


def print_choice(choice: Choice) -> None:
    for note in policy_notes(choice):
        click.echo(f"\n{printable(note)}")


def print_answer(text: str, document: Document, choice: Choice, form: str) -> None:
    print_as(form, lambda: with_policy(document, choice), table=lambda: text)
    if form == "table":
        print_choice(choice)


def titled(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    return screen((), [Table(title, header, rows)], lines=None).splitlines()


def eviction_rows(title: str, evictions: Sequence[Eviction]) -> list[str]:
    return titled(*eviction_table(title, evictions))


def remaining_table(drained: Drain) -> str:
    return screen((), remaining_tables(drained))


def _reserve(problem: Any) -> Any:
    if not problem.vacancy:
        return 0 * problem.capacity.room
    return fixed_cost.reserve_of(problem.vacancy.measure, problem)


def _run(self: WaveRun) -> None:
    if self.dry_run() and not self._context.barred():
        in_flight = InFlight(self._context)
        in_flight.start(self)
        try:
            while in_flight.runs:
                in_flight.sleep(1)
                in_flight.poll()
        finally:
            in_flight.break_off()


WaveRun.run = _run  # type: ignore[attr-defined]
Problem.reserve = property(_reserve)  # type: ignore[attr-defined]
