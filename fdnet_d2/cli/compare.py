from pathlib import Path
from typing import Annotated

from typer import Argument

from fdnet_d2.errors import require_training


def command(runs: Annotated[list[Path], Argument(help="Folders that training wrote.")]) -> None:
    """Show runs side by side: the settings that differ, then their scores."""
    require_training()
    from rich.console import Console
    from rich.table import Column, Table

    from fdnet_d2.engine.comparison import compare

    table = Table(*(Column(str(name), overflow="fold") for name in ("", *runs)))
    for section in compare(runs):
        for name, cells in section.items():
            table.add_row(name, *cells)
        table.add_section()
    Console(markup=False, emoji=False).print(table)
