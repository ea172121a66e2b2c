"""`cosalign score`, for spark-submit."""

import sys

from cosalign.cli import main

if __name__ == "__main__":
    sys.exit(main(["score", *sys.argv[1:]]))
