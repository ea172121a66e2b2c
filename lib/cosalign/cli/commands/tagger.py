"""cosalign tagger train, tag and evaluate"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from cosalign.cli.options import choice, command, flag, input_paths, out_flags
from cosalign.cli.printing import Report, text_table
from cosalign.cli.shared import COUNT, ENCODING, RECIPE, SPARK, destination_of, execution_of, folder_of, guard_of


def run_train(args: Namespace) -> Report:
    from cosalign.tasks.tag.training import TreebankSettings, train_on_treebank

    settings = TreebankSettings(
        paths=args.inputs,
        lang=args.lang,
        codes=args.codes,
        recipe=args.recipe,
        features=args.features,
        iterations=args.iterations,
        encoding=args.encoding,
    )
    destination = folder_of(args)
    result = train_on_treebank(settings, destination, guard_of(args, destination))
    summary = {key: value for key, value in result.manifest.items() if key not in ("codes", "arrays")}
    amount = f"{summary['sentences']:,} sentences, {summary['words']:,} words, {len(summary['tags'])} tags"
    return Report(
        {"out": str(destination), **summary}, [f"{destination}: trained on {amount}; it tags {', '.join(result.langs)}"]
    )


def run_tag(args: Namespace) -> Report:
    from cosalign.formats.corpus.files import find_texts
    from cosalign.tasks.tag.corpus import tag_corpus
    from cosalign.tasks.tag.tagger import Tagger

    destination = destination_of(args, ["conllu"], has_rejected_file=False)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        guard.reads("the tagger", args.tagger)
        guard.reads("the codes", args.codes)
        tagger = Tagger.load(args.tagger, args.codes, args.lang)
        counts = tag_corpus(tagger, find_texts(args.inputs, args.encoding, guard), destination, execution)
    line = f"{args.out}: tagged {counts.words:,} words in {counts.sentences:,} sentences"
    if counts.lines_without_words:
        line += f"; {counts.lines_without_words:,} lines had no word"
    return Report({"out": args.out, **asdict(counts)}, [line])


def run_evaluate(args: Namespace) -> Report:
    from cosalign.formats.corpus.conllu import read_treebank
    from cosalign.formats.corpus.files import find_texts
    from cosalign.tasks.evaluate.tagging import evaluate_tagger
    from cosalign.tasks.tag.tagger import Tagger

    tagger = Tagger.load(args.tagger, args.codes, args.lang)
    figures = evaluate_tagger(tagger, read_treebank(find_texts(args.inputs, args.encoding)))
    rows = [
        [name, tag.words, f"{tag.precision:.3f}", f"{tag.recall:.3f}", f"{tag.f:.3f}"]
        for name, tag in figures.tags.items()
    ]
    lines = text_table(["tag", "words", "precision", "recall", "F"], rows)
    lines.append(
        f"accuracy {figures.accuracy:.3f} on {figures.words:,} words; "
        f"always {figures.majority_tag} gives {figures.majority_accuracy:.3f}"
    )
    return Report(asdict(figures), lines)


_LANG = flag("--lang", "LANG", "the language of the text", required=True)
_TAGGING = (
    flag("--tagger", "TAGGER", "a trained tagger", required=True),
    flag("--codes", "CODES", "any codes over the tagger's atoms (default: those it was trained with)"),
    _LANG,
    ENCODING,
)
TRAIN = command(
    "Train a part-of-speech tagger on one language's treebank",
    run_train,
    input_paths("CONLLU", "treebank files"),
    flag("--codes", "CODES", "the output of sparse fit"),
    _LANG,
    *out_flags("TAGGER", "its folder"),
    RECIPE,
    choice("--features", "sparse dense none", "what the tagger sees of a word's vector", "sparse"),
    flag("--iterations", "N", "the most rounds of L-BFGS", 100, type=COUNT),
    ENCODING,
)
TAG = command(
    "Tag CoNLL-U or plain text in any coded language",
    run_tag,
    input_paths("INPUT", "CoNLL-U, or text with a sentence on each line"),
    *_TAGGING,
    *out_flags("FILE_OR_DIR", "one file if it ends in .conllu or .conllu.gz, else a folder; - is standard output"),
    *SPARK,
)
EVALUATE = command("Measure a tagger on a treebank", run_evaluate, input_paths("CONLLU", "treebank files"), *_TAGGING)
