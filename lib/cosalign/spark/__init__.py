"""cosalign on DataFrames."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cosalign.spark.frames import encode, encoder_udf, fit
    from cosalign.spark.pipeline import SentenceEncoder

__all__ = ["SentenceEncoder", "encode", "encoder_udf", "fit"]


def __getattr__(name: str) -> Any:
    """Imported on first use: workers load this package too, and need neither pyspark.ml nor pandas."""
    if name in __all__:
        return getattr(import_module(f"cosalign.spark.{'pipeline' if name == 'SentenceEncoder' else 'frames'}"), name)
    raise AttributeError(f"module 'cosalign.spark' has no attribute {name!r}")
