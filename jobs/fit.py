"""`cosalign fit`, for spark-submit."""

import sys

from cosalign.cli import main

if __name__ == "__main__":
    sys.exit(main(["fit", *sys.argv[1:]]))
