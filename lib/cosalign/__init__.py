"""Comparable sentence and word vectors across languages, for whole corpora, on CPUs, on Spark."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cosalign.errors import CosalignError, InputError

if TYPE_CHECKING:
    from cosalign.core.embed.pooling import dct_encode
    from cosalign.core.sparse.lasso import sparse_code
    from cosalign.model import Model

__version__ = "0.1.0"
__all__ = ["CosalignError", "InputError", "Model", "dct_encode", "sparse_code"]

_HOMES = {"Model": "model", "dct_encode": "core.embed.pooling", "sparse_code": "core.sparse.lasso"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `cosalign --help` loads no NumPy, and encoding no pyspark."""
    if name == "spark":
        return import_module("cosalign.spark")
    if name in _HOMES:
        return getattr(import_module(f"cosalign.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'cosalign' has no attribute {name!r}")
