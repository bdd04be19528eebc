"""Trains many networks: chooses the device, shares out the work, reports progress and stops on request."""

import ctypes
import queue
import re
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

from oculo.errors import OculoError
from oculo_analysis.cores import usable_cores
from oculo_analysis.models.srn.network import Network, Outline, Trained

REPORT_EVERY_S = 0.1
GPU_NETWORKS_PER_CORE = 8
"""A GPU gains only by training many networks at once, so "auto" leaves fewer than this to the CPU."""


def train(
    networks: Sequence[Network],
    device: str = "auto",
    workers: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Generator[tuple[int, Trained], None, None]:
    """Yields each network's index and what its training gave, as it finishes.

    Results do not depend on `workers`, the number of CPU threads (by default, one per core). `device` is
    "auto", "cpu", "cuda", "cuda:N", "mps", or "torch-cpu" for the GPU's code on the CPU. Only the networks
    being trained are held, so `networks` may make its items on demand.

    `on_progress(updates done, updates in all)` is called on the caller's thread, about ten times a second.
    Training stops within milliseconds of an exception there, or of the generator being closed.
    """
    workers = workers or usable_cores()
    device = choose_device(device, len(networks), workers)
    if not networks:  # Loading the compiled code takes a second.
        return
    outlines = [Outline(network.options, network.pixels, network.updates) for network in networks]
    # Longest first, so that the cores finish together and a batch holds networks of like length.
    order = sorted(range(len(networks)), key=lambda index: -outlines[index].updates)
    progress, total = _Progress(), sum(outline.updates for outline in outlines)

    if device == "cpu":
        from oculo_analysis.models.srn import cpu

        batches = [[index] for index in order]
    else:
        from oculo_analysis.models.srn import batched

        batches, workers = batched.batches({index: outlines[index] for index in order}), 1

    def train_batch(batch: list[int]) -> list[Trained]:
        if device == "cpu":
            return [cpu.train_one(networks[index], progress.advance) for index in batch]
        together = [networks[index] for index in batch]
        return batched.train_together(together, progress.advance, device.removeprefix("torch-"))

    finished: queue.SimpleQueue[Future[list[Trained]]] = queue.SimpleQueue()
    # Each thread is one core's work already, and BLAS rounds differently when it splits a product.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers, "srn") as pool:
        try:
            running = {pool.submit(train_batch, batch): batch for batch in batches}
            for future in running:
                future.add_done_callback(finished.put)
            while running:
                results: Iterable[tuple[int, Trained]] = ()
                with suppress(queue.Empty):
                    future = finished.get(timeout=REPORT_EVERY_S)
                    results = zip(running.pop(future), future.result(), strict=True)
                if on_progress:
                    on_progress(progress.updates, total)
                yield from results
        finally:
            progress.abandoned = True
            pool.shutdown(cancel_futures=True)


class _Progress:
    """Counts the training threads' updates, and ends the threads once nobody waits for them."""

    def __init__(self) -> None:
        self.updates = 0
        self.abandoned = False
        self._lock = threading.Lock()

    def advance(self, updates: int) -> None:
        if self.abandoned:
            raise InterruptedError
        with self._lock:
            self.updates += updates


def choose_device(device: str, networks: int, cores: int) -> str:
    """Settles "auto", and raises OculoError for a device that this machine lacks."""
    if device == "auto":
        return "cuda" if networks >= GPU_NETWORKS_PER_CORE * cores and not _fault("cuda") else "cpu"
    if not re.fullmatch(r"cpu|torch-cpu|mps|cuda(:\d+)?", device):
        raise OculoError(f"There is no device called '{device}'. Use auto, cpu, cuda, cuda:N or mps.")
    if device != "cpu" and (fault := _fault(device.removeprefix("torch-"))):
        raise OculoError(f"The networks can't train on '{device}': {fault} Or use --device cpu.")
    return device


def _fault(device: str) -> str:
    """Why PyTorch can't compute on this device, if it can't. It lists GPUs that it can't drive, too."""
    if device.startswith("cuda") and not _has_nvidia_driver():
        return "this machine has no NVIDIA driver. Install it."
    if not find_spec("torch"):
        return "that needs PyTorch. In Oculo's folder, run: pip install '.[gpu]'."
    import torch

    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
        return f"PyTorch failed there ({str(error).splitlines()[0]}). Check that it is built for this GPU."
    return ""


def _has_nvidia_driver() -> bool:
    """Importing torch takes over a second and 200 MB, which a machine without a GPU need not spend."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
