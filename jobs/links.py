"""`cosalign links`, for spark-submit."""

import sys

from cosalign.cli import main

if __name__ == "__main__":
    sys.exit(main(["links", *sys.argv[1:]]))
