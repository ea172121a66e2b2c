"""What a finished piece of work returned, kept in the staging folder so that a rerun need not do it again."""

from __future__ import annotations

import io
import pickle
from dataclasses import is_dataclass
from typing import Any

# Others may be able to write where the output is, so a receipt may hold data and nothing that runs.
_PLAIN_DATA = {
    "collections": {"Counter"},
    "numpy": {"dtype", "ndarray"},
    "numpy.core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy.core.numeric": {"_frombuffer"},
    "numpy._core.numeric": {"_frombuffer"},
    "pyarrow.lib": {"_restore_array", "py_buffer", "type_for_alias"},
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN_DATA.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("cosalign.") and "." not in name and "__main__" not in module:
            kind = super().find_class(module, name)
            if isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == module:
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def dump_receipt(value: Any) -> bytes:
    """`value` is made of dataclasses, Python's containers, NumPy arrays and Arrow strings."""
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def load_receipt(content: bytes) -> Any:
    return _DataUnpickler(io.BytesIO(content)).load()
