"""Arrow imports pandas to look for its types among the first values that it gets: a fifth of a small job's time."""

from __future__ import annotations

import sys

import pyarrow as pa


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def hide_pandas_from_arrow() -> None:
    """For a process that gives Arrow nothing of pandas's. Arrow looks only once."""
    sys.meta_path.insert(0, _NoPandas())
    pa.array([0], from_pandas=True)
    del sys.meta_path[0]


def load_pandas_for(schema: pa.Schema) -> None:
    """Nanoseconds have no type in Python but pandas's."""
    if any("[ns" in str(kind) for kind in schema.types):
        pa.array([0]).to_pandas()
