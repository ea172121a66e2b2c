"""One file per command: options in, a report out."""
