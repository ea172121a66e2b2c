import pytest

from support import parallel, write_tsv


@pytest.fixture(scope="session")
def tokenised(home):
    """The pairs of `meanings(200, seed=1)`, without their full stops."""
    return write_tsv(home / "tokenised.tsv", [(french[:-1], english[:-1]) for french, english in parallel(200, seed=1)])
