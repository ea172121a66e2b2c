"""The reasons and the columns that `filter` adds to those of its rules."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

DUPLICATE = "duplicate"
EXCLUDED = "excluded"
LOW_SCORE = "low_score"
BAD_NEIGHBOURS = "bad_neighbours"
REVIEWER = "reviewer"
CUTS = (LOW_SCORE, BAD_NEIGHBOURS)  # the reasons that another threshold can take back

EXPLANATION = pa.field("explanation", pa.string())
OTHER_REASON = pa.field("other_reason", pa.string())  # of a duplicate: what it would be rejected for if it were none
MATCHED = pa.schema({"matched_file": pa.string(), "matched_sentence": pa.string()})  # of an excluded row

# The rows of an earlier output of `filter` bring two more, which are never written.
EARLIER = pa.field("cosalign earlier", pa.string())  # KEPT, PASSED, a reason that stands, or null for a row to judge
REPEATS = pa.field("cosalign repeats", pa.bool_())  # it was a duplicate, and stays one
KEPT = "kept"
PASSED = "passed"  # the rules, and is to be cut again

Spans = Sequence[tuple[int, int]]  # each a (start, stop) in characters

# What is said of a rejected row, where nothing more is known.
STOCK_PHRASES = {
    DUPLICATE: "repeats another row",
    EXCLUDED: "has a sentence of a test set",
    LOW_SCORE: "scores under the threshold",
    BAD_NEIGHBOURS: "stands in a run of wrong rows",
    REVIEWER: "was rejected in the review",
    "empty": "has an empty side",
}
