"""cosalign links and lexicon"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.cli.options import choice, command, flag, number, out_flags, switch
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import (
    CORPUS,
    COUNT,
    INCREMENTAL,
    INPUT,
    OPTIONAL_MODEL,
    SHARE,
    TRAINING,
    destination_of,
    execution_of,
    guard_of,
    inputs_of,
    model_choice_of,
    update_of,
)


def run_links(args: Namespace) -> Report:
    from cosalign.tasks.links.files import link_files, link_to_pipe
    from cosalign.tasks.links.linking import LinkSettings

    started = time.monotonic()
    destination = destination_of(args, ["tsv"])
    settings = LinkSettings(threshold=args.threshold, own_tokens=args.tokenize)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        model = model_choice_of(args, guard)
        if destination.is_pipe and not args.incremental:
            summary = link_to_pipe(model, settings, inputs_of(args)).as_json()
        else:
            summary = link_files(
                model, settings, inputs_of(args), destination, execution, update_of(args), guard
            ).as_json()
    return rows_report(summary, destination, started)


def run_lexicon(args: Namespace) -> Report:
    from cosalign.tasks.links.lexicon import LexiconSettings, lexicon_file, make_lexicon
    from cosalign.tasks.links.linking import LinkSettings

    started = time.monotonic()
    form = getattr(args, "as")
    destination = lexicon_file(args.out, args.overwrite, form)
    own_tokens = args.tokens == "words" if args.tokens else form != "marian"
    links = LinkSettings(threshold=args.threshold, own_tokens=own_tokens)
    settings = LexiconSettings(form=form, links=links, min_count=args.min_count, min_probability=args.min_probability)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        result = make_lexicon(model_choice_of(args, guard), settings, inputs_of(args), destination, execution, guard)
    summary = result.counts.as_json() | {"entries": result.entries}
    return rows_report(summary, destination, started, f"{result.entries:,} pairs of words")


_THRESHOLD = flag(
    "--threshold", "X", "the least probability of a link: raise it for precision", 0.4, type=number(float, 0.01, 1)
)
LINKS = command(
    "Align the words of each pair",
    run_links,
    INPUT,
    *OPTIONAL_MODEL,
    *out_flags("DIR", "a folder of Parquet, or one .tsv file; - writes a line of links for each line read"),
    _THRESHOLD,
    switch("--tokenize", "split raw or unspaced text into tokens, and write those too (default: at white space)"),
    *INCREMENTAL,
    *TRAINING,
    *CORPUS,
)
LEXICON = command(
    "Count a corpus's word links into a bilingual lexicon",
    run_lexicon,
    INPUT,
    *OPTIONAL_MODEL,
    *out_flags("FILE", "text, gzipped if it ends in .gz, or a .parquet file; - is standard output"),
    choice("--as", "table words marian", "all the figures, a word list, or Marian's lexical table", "table"),
    choice("--tokens", "words given", "words in lower case, or what stands between white space (default for marian)"),
    flag("--min-count", "N", "the fewest links of an entry (default: 1; 2 for words)", type=COUNT),
    flag("--min-probability", "X", "its least probability (default: 0; 0.2 for words)", type=SHARE),
    _THRESHOLD,
    *TRAINING,
    *CORPUS,
)
