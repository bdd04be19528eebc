"""Keeps compiled code on disk, wherever this process can write."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import config

_Function = TypeVar("_Function", bound=Any)


def cached(function: _Function) -> _Function:
    """Like numba's `cache=True`, but a read-only installation is no error.

    numba tries NUMBA_CACHE_DIR, the package's folder and the user's cache folder. A read-only container has
    none of them, so OCULO_HOME comes next. Failing that too, each process compiles for itself.
    """
    try:
        function.enable_caching()
    except RuntimeError:
        if home := os.environ.get("OCULO_HOME"):
            config.CACHE_DIR = str(Path(home, "compiled"))  # type: ignore[attr-defined]
            with suppress(RuntimeError):
                function.enable_caching()
    return function
