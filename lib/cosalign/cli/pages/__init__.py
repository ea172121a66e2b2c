"""The HTML pages of `--report`."""
