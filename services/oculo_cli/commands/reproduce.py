"""`oculo reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from oculo.errors import needs_extra
from oculo_cli.reproduce_habituation import habituation

app = typer.Typer()
reproduce = typer.Typer(help="Run either paper's experiment, in simulation.", no_args_is_help=True)
app.add_typer(reproduce, name="reproduce")
reproduce.command()(habituation)


@reproduce.command()
def saccades(
    out: Annotated[Path, typer.Option(help="The folder for the figures and the table.", metavar="DIR")],
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="How many runs.")] = 30,
) -> None:
    """Chao, Lee and Lee (2010): the `paper` learner grows its map on a simulated head."""
    with needs_extra("analysis"):
        from oculo_cli import plots
        from oculo_cli.saccades import experiment, figures, table

    out.mkdir(parents=True, exist_ok=True)
    runs = [experiment.run(seed) for seed in range(seeds)]
    for name, figure in figures.draw(runs):
        plots.save(figure, out / f"{name}.png")
    comparison = table.compare(runs)
    comparison.to_csv(out / "comparison.csv", index=False)
    typer.echo(comparison.to_string(index=False))
    typer.echo(f"\nSimulated, over {seeds} seeds. The figures and comparison.csv are in {out}.")
