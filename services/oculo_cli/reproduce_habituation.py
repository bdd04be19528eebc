"""`oculo reproduce habituation`."""

from typing import TYPE_CHECKING

from oculo.errors import needs_extra
from oculo_cli.analysis_options import Device, Out, Workers, announce, with_training_options

if TYPE_CHECKING:
    from oculo.options.analysis import AnalysisOptions


@with_training_options
def habituation(
    out: Out, options: "AnalysisOptions", workers: Workers = None, device: Device = "auto"
) -> None:
    """Run Schlesinger, Johnson and Amso's (2014) whole procedure on 12 simulated infants."""
    with needs_extra("analysis"):
        from oculo_analysis.experiments.habituation import reproduce
        from oculo_analysis.progress import progress_bars

    with progress_bars() as progress:
        result = reproduce(out, options, device, workers, progress)
    announce(result, out)
