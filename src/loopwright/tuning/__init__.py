"""The commands as Python functions of the same names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopwright.tuning.advice.request import advise
    from loopwright.tuning.capturing import capture
    from loopwright.tuning.deploying import apply
    from loopwright.tuning.kernels.request import kernel
    from loopwright.tuning.outlining import outline
    from loopwright.tuning.overview import report
    from loopwright.tuning.profiling import profile
    from loopwright.tuning.request import tune
    from loopwright.tuning.rewriting import explain, transform

__all__ = ["advise", "apply", "capture", "explain", "kernel", "outline", "profile", "report", "transform", "tune"]

_MODULES = {
    "advise": "advice.request",
    "apply": "deploying",
    "capture": "capturing",
    "explain": "rewriting",
    "kernel": "kernels.request",
    "outline": "outlining",
    "profile": "profiling",
    "report": "overview",
    "transform": "rewriting",
    "tune": "request",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `apply` does not wait for libclang and isl.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
