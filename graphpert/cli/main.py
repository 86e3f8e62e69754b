"""The `graphpert` command: its subcommands, and how errors become messages and exit statuses."""

import logging
import os
import pkgutil
import signal
import sys
import threading
from typing import Any

import click

import graphpert
from graphpert.errors import GraphpertError, InputError, suggest

_COMMANDS = {
    "edges": "edges",
    "failures": "failures",
    "allocate": "allocate",
    "chatter": "chatter",
    "cluster": "cluster",
    "init": "jobs",
    "plan": "jobs",
    "run": "jobs",
    "status": "folders",
    "reduce": "folders",
    "export": "folders",
}


def _say(message: str) -> None:
    from graphpert.locations import redact
    from graphpert.report.text import printable

    # Not click.echo, which would bypass the progress bar and write across it.
    print("\n".join(map(printable, redact(message).split("\n"))), file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last:  # several workers may say the same
            _say(message)
        self._last = message


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"unknown command {cmd_name!r}; {suggest(cmd_name, _COMMANDS)}")
        return pkgutil.resolve_name(f"graphpert.cli.{_COMMANDS[cmd_name]}:{cmd_name}")

    def invoke(self, ctx: click.Context) -> Any:
        log, notices = logging.getLogger("graphpert"), _Notices()
        log.addHandler(notices)
        log.setLevel(logging.INFO)
        ctx.call_on_close(lambda: log.removeHandler(notices))
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _say("Stopped. Finished work is kept; run again to resume.")
            os._exit(1)  # a thread inside a compiled kernel cannot be interrupted or joined
        except BrokenPipeError:
            raise
        except (GraphpertError, OSError, MemoryError) as error:
            _say(f"Error: {str(error) or 'out of memory'}")
            sys.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(graphpert.__version__, prog_name="graphpert")
def main() -> None:
    """Which links matter? Is a small group behaving differently? Which cluster is this node in?

    \b
    Examples:
      graphpert edges grid.csv
      graphpert init chatter-power && graphpert run chatter-power.toml

    The exit status is 0 for a complete run, 2 for bad input and 1 for anything else.
    """
