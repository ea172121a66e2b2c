"""`cosalign sparse code`, for spark-submit."""

import sys

from cosalign.cli import main

if __name__ == "__main__":
    sys.exit(main(["sparse", "code", *sys.argv[1:]]))
