"""What `trimtab drain` does and prints."""

import time
from contextlib import closing

import click

from trimtab.analysis.drain.forecast import forecast
from trimtab.analysis.drain.request import POLICY_NAME, DrainRequest
from trimtab.cli import options
from trimtab.cli.next_steps import after_dry_run
from trimtab.cli.printing import print_plan
from trimtab.cli.source import Source
from trimtab.cli.typed import same_command
from trimtab.kube.files.policy_choice import Choice
from trimtab.kube.webhooks.address import Address
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.errors import TrimtabError
from trimtab.model.results.drain import Drain
from trimtab.model.results.outcome import Ending
from trimtab.model.results.plan import Plan
from trimtab.model.results.refusal import PASSING
from trimtab.model.suggestions import some_of
from trimtab.report.data import outcome_document, serialised
from trimtab.report.drain import remaining_document
from trimtab.report.outcome import outcome_table
from trimtab.report.screen import LINES, Next, command, screen
from trimtab.report.table import drain_table, remaining_tables
from trimtab.report.text import counted

_WATCH_SECONDS = 60
# For a moment, a workload that has just been scaled looks like one that is stalled.
_SECOND_LOOK = 2
_CANNOT_FINISH = "the drain cannot finish, so nothing was changed"


def try_out(request: DrainRequest, source: Source, output: str, lines: int | None = LINES) -> None:
    base = source.policy.spec
    snapshot, history = source.read(Choice(request.policy(base, steered=True)))
    plan, drain = forecast(request, base, snapshot, history, steered=True)
    _print(plan, drain, snapshot, output, after_dry_run(drain, source), lines)
    if not drain.can_finish:
        raise click.exceptions.Exit(1)


def _print(
    plan: Plan, drain: Drain, snapshot: Snapshot, output: str, then: Next | None, lines: int | None
) -> None:
    if output == "table":
        click.echo(drain_table(plan, drain, then, lines))
    else:
        print_plan(plan, snapshot, output)


def carry_out(
    request: DrainRequest,
    source: Source,
    address: Address | None,
    timeout: float,
    output: str,
    lines: int | None = LINES,
) -> None:
    # The Kubernetes client takes half a second to import, which a dry run on files is spared.
    from trimtab.cli.runs import ShownProgress
    from trimtab.cycle import Cycle, CycleRequest, SystemClock
    from trimtab.draining import Draining
    from trimtab.kube.live.view import WatchedView

    base, steered, stopped = source.policy.spec, address is not None, options.stop_on_signals()
    policy = request.policy(base, steered)
    with closing(WatchedView(source.api, _WATCH_SECONDS)) as view:
        cycle = Cycle(source.api, stopped, view)
        draining = Draining(request, policy, cycle, SystemClock(), stopped, timeout)
        cycle.recover(policy.spec)
        for pause in (_SECOND_LOOK, 0):
            snapshot, history = cycle.read(CycleRequest(policy))
            plan, drain = forecast(request, base, snapshot, history, steered)
            if drain.can_finish or not any(each.reason in PASSING for each in plan.refusals):
                break
            time.sleep(pause)
        if not drain.can_finish:
            _print(plan, drain, snapshot, output, after_dry_run(drain, source), lines)
            raise TrimtabError(_CANNOT_FINISH)
        lines = lines and lines // 2  # The plan and what comes of it share the screen.
        if output == "table":
            click.echo(drain_table(plan, drain, None, lines))
        if (breaker := history.record.breaker).open:
            raise TrimtabError(f"nothing was changed, because {breaker}")
        with closing(ShownProgress(output)) as progress:
            outcome, left = draining.carry_out(plan, address, progress)
    done = outcome.ending is Ending.COMPLETED
    if output == "table":
        verdict = [f"Drained {counted(len(left.nodes), 'node')}. They stay cordoned."] * done
        then = Next("uncordon them, should you want them back", [_undoing(request, source)])
        if not done:
            then = Next("go on (or with --undo, to uncordon the nodes)", [same_command()])
        click.echo("\n" + outcome_table(outcome, then, lines, remaining_tables(left), verdict))
    else:
        document = outcome_document(outcome)
        document["run"]["remaining"] = list(map(remaining_document, left.remaining))
        click.echo(serialised(document, output))
    if not done:
        raise TrimtabError(outcome.message)


def _undoing(request: DrainRequest, source: Source) -> str:
    selector = click.get_current_context().params["selector"]
    nodes = [*request.nodes, *(("-l", selector) if selector else ())]
    return command("drain", *nodes, *source.login_flags, "--undo")


def undo(request: DrainRequest, source: Source) -> None:
    from trimtab.cycle import Cycle
    from trimtab.kube.live.cluster import LiveCluster
    from trimtab.kube.live.cordons import uncordon

    now = Snapshot.of(LiveCluster(source.api).nodes(), 0)
    cordoned = [name for name in request.nodes_in(now) if now.nodes[name].cordoned]
    others = [name for name in cordoned if not uncordon(source.api, POLICY_NAME, name)]
    Cycle(source.api, options.stop_on_signals()).recover()
    lines = [f"Uncordoned {counted(len(cordoned) - len(others), 'node')}."]
    lines += [f"Something else has cordoned {some_of(others, 10)}."] * bool(others)
    click.echo(screen(lines, (), (), Next("refill them", [command("plan", *source.login_flags)])))
