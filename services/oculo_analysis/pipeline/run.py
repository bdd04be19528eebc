"""An analysis on this machine: prepare, train, conclude. The job queue takes the same steps apart."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd

from oculo.errors import OculoError
from oculo.options.analysis import AnalysisOptions
from oculo.storage.results import KEPT_NETWORKS, RESULT_FILES, check_writable
from oculo_analysis.models.srn import Trained, train
from oculo_analysis.models.tasks import TrainingTask
from oculo_analysis.pipeline.conclude import Result, conclude
from oculo_analysis.pipeline.prepare import prepare
from oculo_analysis.progress import Progress, quietly
from oculo_analysis.serialization import pack, unpack
from oculo_analysis.stimuli import Stimuli
from oculo_analysis.study import Study


def run(
    files: Sequence[Path] | pd.DataFrame,
    stimuli: Stimuli,
    design: Path | pd.DataFrame | None,
    options: AnalysisOptions,
    out: Path | None,
    device: str = "auto",
    workers: int | None = None,
    progress: Progress = quietly,
    aois: Path | pd.DataFrame | None = None,
) -> Result:
    """The whole analysis. Raises OculoError, before any training, for whatever is wrong with the input."""
    if workers is not None and workers < 1:
        raise OculoError(f"There cannot be {workers} workers. Give 1 or more, or leave it out.")
    if out:
        _refuse_to_replace([*([] if isinstance(files, pd.DataFrame) else files), design, aois], out)
    return finish(prepare(files, stimuli, design, options, progress, aois), out, device, workers, progress)


def finish(
    study: Study,
    out: Path | None,
    device: str = "auto",
    workers: int | None = None,
    progress: Progress = quietly,
) -> Result:
    """Trains and concludes a prepared study.

    With `out`, the result is written there, and so is each network's outcome as it finishes. A later analysis
    into the same folder trains only the networks that it lacks.
    """
    trained: dict[TrainingTask, Trained] = {}
    if out:
        check_writable(out)
        (out / KEPT_NETWORKS).mkdir(exist_ok=True)
        for task in study.tasks:
            with suppress(FileNotFoundError, ValueError):  # Cut short by a crash: it will be trained again.
                trained[task] = Trained(**unpack((out / KEPT_NETWORKS / task.key).read_bytes()))

    tasks = [task for task in study.tasks if task not in trained]
    label = f"Training {len(tasks):,} networks" + (f" ({len(trained):,} done earlier)" if trained else "")
    networks = [task.network(study.sequences[task.sequences]) for task in tasks]
    with closing(
        train(networks, device, workers, lambda done, total: progress(label, done, total))
    ) as outcomes:
        for index, outcome in outcomes:
            trained[tasks[index]] = outcome
            if out:
                (out / KEPT_NETWORKS / tasks[index].key).write_bytes(pack(outcome._asdict()))

    result = conclude(study, trained, progress)
    if out:
        result.write(out)
    return result


def _refuse_to_replace(inputs: Sequence[object], out: Path) -> None:
    """A file that is named as an input is the user's, even where an earlier result's would be."""
    results = {(out / name).resolve() for name in RESULT_FILES}
    for given in inputs:
        if isinstance(given, Path) and given.resolve() in results:
            raise OculoError(f"The result would overwrite {given}, which is an input. Choose another --out.")
