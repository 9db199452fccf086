"""The `trimtab` command."""

import gc
import pkgutil
import sys
from importlib import import_module
from typing import cast

import click

from trimtab.cli import commands, logs, options
from trimtab.cli.typed import TYPED
from trimtab.logs import log
from trimtab.model.errors import InputError, TrimtabError
from trimtab.model.suggestions import suggestion

_TASKS = {
    "See what is wrong": ("plan", "explain", "advise", "size", "history"),
    "Move pods": ("run", "drain", "operator"),
    "Set up": ("init", "convert", "place", "doctor"),
    "Look after Trimtab": ("snapshot", "cleanup", "completion"),
}


class _Commands(click.Group):
    """Loads only the one that is asked for, so that `plan -f` starts fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in (known := self.list_commands(ctx)):
            module = import_module(f"{commands.__name__}.{cmd_name}")
            command = cast(click.Command, getattr(module, cmd_name))
            # In --help, the seven flags for Prometheus would bury the command's own.
            command.params.sort(key=lambda each: each.opts[0].startswith("--prometheus"))
            return command
        if ctx.resilient_parsing:
            return None
        hint = suggestion(cmd_name, known)
        raise click.UsageError(f"no such command {cmd_name!r:.60}{hint}", ctx)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        ctx.meta[TYPED] = list(args)
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands come first, by task."""
        for task, names in _TASKS.items():
            found = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(task):
                formatter.write_dl(
                    [(n.ljust(10), c.get_short_help_str(80)) for n, c in found.items() if c]
                )
        click.Command.format_options(self, ctx, formatter)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=options.examples(
        "trimtab plan                          # what would move, and why?",
        "trimtab drain -l pool=old --dry-run   # can this pool be emptied?",
        "trimtab COMMAND --help                # each has examples of its own",
    ),
)
@click.version_option(package_name="trimtab", prog_name="trimtab")
@click.option(
    "--log-level",
    type=click.Choice(("info", "warning", "error")),
    default="info",
    envvar="TRIMTAB_LOG_LEVEL",
    metavar="LEVEL",
    help="info, warning or error.",
)
@click.option(
    "--log-format",
    type=click.Choice(("auto", "json", "text")),
    default="auto",
    envvar="TRIMTAB_LOG_FORMAT",
    metavar="FORMAT",
    help="json, text, or auto: text on a terminal.",
)
def trimtab(log_level: str, log_format: str) -> None:
    """Rebalance a Kubernetes cluster with the fewest evictions.

    Exit status: 0 finished, 1 failed, 2 bad input, 3 something to mend.
    """
    logs.configure(log_level, log_format)


def main(name: str | None = None) -> None:
    logs.configure()
    # A snapshot is millions of objects that live to the end; looking them over often is wasted.
    gc.set_threshold(2_000_000)
    try:
        trimtab(prog_name=name)
    except TrimtabError as error:
        log.error(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # Or the interpreter looks them all over on its way out.
