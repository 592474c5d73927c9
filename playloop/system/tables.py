"""Tables on standard output."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    # Text keeps square brackets in a user's names from being read as markup.
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    Console(width=None if console.is_terminal else 140).print(table)


def print_metrics(metrics: Mapping[str, float]) -> None:
    """Metrics named ROW/column form a table. One named x_std is shown in brackets beside x."""

    def cell(name: str) -> str:
        if name not in metrics:
            return "-"
        return f"{metrics[name]:.4g}" + (
            f" ({metrics[f'{name}_std']:.3g})" if f"{name}_std" in metrics else ""
        )

    names = [name for name in metrics if not (name.endswith("_std") and name[:-4] in metrics)]
    if plain := [name for name in names if "/" not in name]:
        print_table(["metric", "value"], ([name, cell(name)] for name in plain))
    if pairs := [name.rsplit("/", 1) for name in names if "/" in name]:
        rows, columns = (list(dict.fromkeys(parts)) for parts in zip(*pairs, strict=True))
        if len(rows) == 1 and len(columns) > 6:
            print_table([rows[0], "value"], ([column, cell(f"{rows[0]}/{column}")] for column in columns))
        else:
            print_table(
                ["", *columns], ([row, *(cell(f"{row}/{column}") for column in columns)] for row in rows)
            )
