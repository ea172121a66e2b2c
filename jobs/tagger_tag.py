"""`cosalign tagger tag`, for spark-submit."""

import sys

from cosalign.cli import main

if __name__ == "__main__":
    sys.exit(main(["tagger", "tag", *sys.argv[1:]]))
