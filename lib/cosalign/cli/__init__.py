"""The command line: options in, one call to a task, a report out."""

from cosalign.cli.app import main

__all__ = ["main"]
