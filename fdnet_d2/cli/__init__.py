"""The `fdnet` command. Each command imports what it needs when it runs, so that help is instant."""

from importlib import import_module

import typer

from fdnet_d2.cli.output import show_warnings
from fdnet_d2.errors import exit_on_error

COMMANDS = ("inspect", "train", "eval", "report", "compare", "detect", "export", "env")

app = typer.Typer(
    help="Train FD-Net on your labels, and find ships in satellite scenes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command(name)(import_module(f"{__name__}.{name}").command)


def main() -> None:
    show_warnings()
    with exit_on_error():
        app()
