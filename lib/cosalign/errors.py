"""The errors that reach users as one message, without a traceback."""

from __future__ import annotations


class CosalignError(Exception):
    """A failure with a known cause."""

    exit_status = 1


class InputError(CosalignError, ValueError):
    """Bad usage or bad input: running again unchanged cannot succeed."""

    exit_status = 2


class StoreError(CosalignError):
    """A store did not answer, even when asked again. Nothing is wrong with the input, and a rerun may succeed."""


def missing_extra(what: str, extra: str) -> CosalignError:
    return InputError(f'{what} needs the "{extra}" extra: in the cosalign checkout, run pip install ".[{extra}]"')
