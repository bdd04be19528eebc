"""How learnable is a sequence of fixations? The analysis of Schlesinger, Johnson and Amso (2014).

The names here are the notebook API, which docs/tutorial.md walks through. They load on first use, so that
importing one module of this package does not import all of its libraries.
"""

from typing import TYPE_CHECKING, Any

from oculo.errors import OculoError, needs_extra

if TYPE_CHECKING:
    from oculo_analysis.api import analyze, draft_design, measure, read_fixations
    from oculo_analysis.pipeline.conclude import Result

__all__ = ["OculoError", "Result", "analyze", "draft_design", "measure", "read_fixations"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("analysis"):
        from oculo_analysis import api
    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
