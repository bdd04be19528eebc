"""`oculo reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oculo.errors import needs_extra
from oculo_cli.arguments import OutFolder, TrainingDevice, Workers
from oculo_cli.commands.analyze import announce
from oculo_cli.option_flags import command_with_options

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions

app = typer.Typer()
reproduce = typer.Typer(help="Run either paper's experiment, in simulation.", no_args_is_help=True)
app.add_typer(reproduce, name="reproduce")


@reproduce.command()
def saccades(
    out: Annotated[Path, typer.Option(help="The folder for the figures and the table.", metavar="DIR")],
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="How many runs.")] = 30,
) -> None:
    """Chao, Lee and Lee (2010): the `paper` learner grows its map on a simulated head."""
    with needs_extra("analysis"):
        from oculo_cli import plots
        from oculo_cli.experiments import figures
        from oculo_cli.experiments.saccades import compare, run

    out.mkdir(parents=True, exist_ok=True)
    runs = [run(seed) for seed in range(seeds)]
    for name, figure in figures.draw(runs):
        plots.save(figure, out / f"{name}.png")
    comparison = compare(runs)
    comparison.to_csv(out / "comparison.csv", index=False)
    typer.echo(comparison.to_string(index=False))
    typer.echo(f"\nSimulated, over {seeds} seeds. The figures and comparison.csv are in {out}.")


@command_with_options(reproduce, "training")
def habituation(
    out: OutFolder, options: "AnalysisOptions", workers: Workers = None, device: TrainingDevice = "auto"
) -> None:
    """Run Schlesinger, Johnson and Amso's (2014) whole procedure on 12 simulated infants."""
    with needs_extra("analysis"):
        from oculo_analysis.experiments.habituation import reproduce
        from oculo_analysis.progress import progress_bars

    with progress_bars() as progress:
        result = reproduce(out, options, device, workers, progress)
    announce(result, out)
