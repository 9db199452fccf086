"""`trimtab cleanup`."""

import click

from trimtab.cli import options
from trimtab.report.screen import Next, command, screen
from trimtab.report.text import counted


@click.command(epilog=options.examples("trimtab cleanup", "trimtab cleanup --forget-back-offs"))
@click.option("--forget-back-offs", is_flag=True, help="Also let every workload be moved again.")
@click.option("--reset-breaker", is_flag=True, help="Also close the breaker, so that runs evict.")
@click.option("--delete-lease", is_flag=True, help="Also delete the Lease, and the record on it.")
@click.option("--delete-policy", metavar="NAME", help="Also delete this RebalancePolicy.")
@click.option("--unless", metavar="CONFIGMAP", help="In the chart: do nothing if this one exists.")
@options.cluster
def cleanup(
    forget_back_offs: bool,
    reset_breaker: bool,
    delete_lease: bool,
    delete_policy: str | None,
    unless: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Undo the gates, surges and taints that a crashed run left."""
    from trimtab.cycle import Cycle
    from trimtab.kube.live.policy_store import PolicyStore
    from trimtab.kube.live.release_policy import ReleasePolicy

    api = options.connect(kubeconfig, context)
    if unless and ReleasePolicy(api, unless).exists():
        click.echo("Trimtab is still installed, so nothing was changed.")
        return
    cycle = Cycle(api, options.stop_on_signals())
    left = cycle.clean_up(forget_back_offs, delete_lease, reset_breaker)
    if delete_policy:
        PolicyStore(api).delete(delete_policy)
    webhook = "Removed the webhook." if left.webhook else "No webhook was found."
    said = [f"Released {counted(len(left.pods), 'gated pod')}. {webhook}"]
    if left.surges or left.taints:
        said.append(
            f"Ended {counted(left.surges, 'surge')}. Removed {counted(left.taints, 'taint')}."
        )
    said += ["The breaker is closed."] * reset_breaker
    check = command("doctor", *options.login_flags(kubeconfig, context))
    click.echo(screen(said, (), (), Next("see that nothing is left", [check])))
