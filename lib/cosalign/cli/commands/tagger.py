"""cosalign tagger train, tag and evaluate"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from cosalign.cli.options import choice, command, distinct, flag, input_paths, out_flags
from cosalign.cli.printing import Report, text_table
from cosalign.cli.shared import (
    CORPUS,
    COUNT,
    ENCODING,
    OPTIONAL_MODEL,
    RECIPE,
    SPARK,
    TRAINING,
    destination_of,
    execution_of,
    folder_of,
    guard_of,
    inputs_of,
    model_choice_of,
)
from cosalign.errors import InputError

if TYPE_CHECKING:
    from cosalign.engine.destination import Destination
    from cosalign.tasks.tag.training import TaggerResult


def _train_by_projection(args: Namespace, destination: Destination) -> TaggerResult:
    from cosalign.tasks.tag.projected import ProjectionSettings, train_by_projection

    if not args.to:
        raise InputError("--project needs --to, the language to be tagged")
    if args.recipe == "paper":
        raise InputError("--recipe paper has no projection; leave out one of the two")
    settings = ProjectionSettings(
        treebanks=args.inputs,
        lang=args.lang,
        to=args.to,
        codes=args.codes,
        features=args.features,
        pairs=args.pairs,
        passes=args.iterations,
        encoding=args.encoding,
    )
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        model = model_choice_of(args, guard)
        return train_by_projection(settings, model, inputs_of(args, args.project), destination, execution, guard)


def _train_on_treebank(args: Namespace, destination: Destination) -> TaggerResult:
    from cosalign.tasks.tag.training import TreebankSettings, train_on_treebank

    if args.to or args.model or args.base or args.save_model:
        raise InputError("--to, --model, --base and --save-model go with --project")
    settings = TreebankSettings(
        paths=args.inputs,
        lang=args.lang,
        codes=args.codes,
        recipe=args.recipe,
        features=args.features,
        iterations=args.iterations,
        encoding=args.encoding,
    )
    return train_on_treebank(settings, destination, guard_of(args, destination))


def run_train(args: Namespace) -> Report:
    destination = folder_of(args)
    result = _train_by_projection(args, destination) if args.project else _train_on_treebank(args, destination)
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
    "Train a part-of-speech tagger on a treebank, or on its tags carried over parallel text",
    run_train,
    input_paths("CONLLU", "treebank files"),
    flag("--codes", "CODES", "the output of sparse fit; with --project, its atoms are more features"),
    flag("--lang", "LANG", "the language of the treebank", required=True),
    flag("--project", "CORPUS", "parallel text, over whose word links the tags are carried", (), nargs="+"),
    flag("--to", "LANG", "its other language, which the tagger is to tag"),
    flag("--pairs", "N", "the most pairs that tags are carried over", 30_000, type=COUNT),
    *out_flags("TAGGER", "its folder"),
    RECIPE,
    choice("--features", "sparse dense none", "what the tagger sees of a word's vector", "sparse"),
    flag("--iterations", "N", "the most rounds of training (default: 100; 5 with --project)", type=COUNT),
    *OPTIONAL_MODEL,
    *TRAINING,
    flag("--langs", "A,B", "the corpus's languages, in column order", (), type=distinct),
    *(option for option in CORPUS if option.key != "langs"),
)
TAG = command(
    "Tag CoNLL-U or plain text in a language that the tagger knows",
    run_tag,
    input_paths("INPUT", "CoNLL-U, or text with a sentence on each line"),
    *_TAGGING,
    *out_flags("FILE_OR_DIR", "one file if it ends in .conllu or .conllu.gz, else a folder; - is standard output"),
    *SPARK,
)
EVALUATE = command("Measure a tagger on a treebank", run_evaluate, input_paths("CONLLU", "treebank files"), *_TAGGING)
