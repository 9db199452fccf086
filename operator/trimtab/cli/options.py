"""Flags that several commands share, and what is made from them."""

import signal
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import click

from trimtab.kube.files.policies import read_policy
from trimtab.kube.webhooks.address import Address
from trimtab.model.crd.policy import NamedPolicy
from trimtab.model.errors import InputError
from trimtab.report.screen import LINES

if TYPE_CHECKING:
    from trimtab.kube.client.api import Api

Command = TypeVar("Command", bound=Callable[..., None])

SOMETHING_TO_MEND = 3
# The reader says best what is wrong with a path. This only has the shell complete one.
FILE = click.Path(readable=False, allow_dash=True)


def examples(*lines: str) -> str:
    """For the end of --help. \\b keeps click from joining the lines."""
    return "\n  ".join(("\b\nExamples:", *lines))


def command_with_examples(*lines: str) -> Callable[[Callable[..., None]], click.Command]:
    return click.command(epilog=examples(*lines))


def output_in(*forms: str) -> Callable[[Any], Any]:
    """The first is the default."""
    choice = click.Choice(forms)
    text = "The form of the answer."
    return click.option(
        "-o", "--output", type=choice, default=forms[0], show_default=True, help=text
    )


def _lines(context: click.Context, parameter: click.Parameter, everything: bool) -> int | None:
    return None if everything else LINES


output = output_in("table", "json", "yaml")
lines = click.option(
    "--all", "lines", is_flag=True, callback=_lines, help="List more than fits one screen."
)
namespace = click.option("-n", "--namespace", metavar="NAME", help="As in kubectl.")
check = click.option("--check", is_flag=True, help="Exit with 3 if something is left to mend.")
policy_name = click.option(
    "--policy-name", metavar="NAME", help="Which RebalancePolicy, where there are several."
)
policy_from = click.option(
    "--policy-from",
    metavar="CONFIGMAP",
    help="In the chart: first apply the policy in this ConfigMap, if it has changed.",
)


def policy(command: Command) -> Command:
    text = "A file with a RebalancePolicy, to use in place of the installed ones."
    return click.option("--policy", "policy_file", type=FILE, help=text)(policy_name(command))


def policy_in(file: str | None, name: str | None) -> NamedPolicy | None:
    """For a command that otherwise goes by all the installed ones."""
    if file is None and name is not None:
        raise InputError("here --policy-name picks a policy in the file that --policy names")
    return None if file is None else read_policy(file, name)


def login_flags(kubeconfig: str | None, context: str | None) -> list[str]:
    """A pasted command must reach the cluster that was read, and not the current one."""
    given = {"kubeconfig": kubeconfig, "context": context}
    return [f"--{name}={value}" for name, value in given.items() if value]


def cluster(command: Command) -> Command:
    kubeconfig = click.option("--kubeconfig", type=FILE, help="As in kubectl.")
    return kubeconfig(click.option("--context", metavar="NAME", help="As in kubectl.")(command))


def steering(command: Command) -> Command:
    address = click.option(
        "--steer-address",
        type=Address.parse,
        metavar="HOST:PORT",
        help="Where this process listens and the API server reaches it, to steer replacements.",
    )
    service = click.option(
        "--steer-service",
        type=Address.parse,
        metavar="NAME:PORT",
        help="In a pod: the Service that leads to this port of it, in place of --steer-address.",
    )
    bind_host = click.option(
        "--bind-host",
        default="",
        envvar="TRIMTAB_BIND_HOST",
        metavar="IP",
        help="Where to listen for --steer-service and --http-port. [default: everywhere]",
    )
    return address(service(bind_host(command)))


def steering_address(address: Address | None, service: Address | None, host: str) -> Address | None:
    if address and service:
        raise InputError("give --steer-address or --steer-service, not both")
    return replace(service, host=host, service=service.host) if service else address


def connect(kubeconfig: str | None, context: str | None) -> "Api":
    # The Kubernetes client takes half a second to import, which planning from files is spared.
    from trimtab.kube.client.api import Api
    from trimtab.kube.client.kubeconfig import log_in

    return Api(log_in(kubeconfig, context))


def stop_on_signals() -> Callable[[], str | None]:
    """From now on signals only ask to stop. Gives the function that tells whether one has."""
    received: list[str] = []

    def note(number: int, frame: object) -> None:
        received.append(f"interrupted by {signal.Signals(number).name}")

    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        # Windows has no SIGHUP, and nohup asks for it to be ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, note)
    return lambda: received[0] if received else None
