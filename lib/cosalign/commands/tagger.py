"""cosalign tagger train, tag and evaluate"""

from __future__ import annotations

import shutil
from argparse import Namespace
from contextlib import nullcontext

from cosalign.commands.common import out_folder, running
from cosalign.commands.report import Report, table
from cosalign.errors import InputError
from cosalign.formats.corpus.conllu import read_treebank
from cosalign.formats.corpus.export import folder_beside, is_one_file, text_sink
from cosalign.formats.corpus.inputs import find_texts
from cosalign.formats.store.blobs import commit_blobs
from cosalign.formats.store.manifest import new_manifest
from cosalign.formats.store.output import writing
from cosalign.tasks.codes import Codes
from cosalign.tasks.tagger import Tagger, evaluate, train
from cosalign.tasks.tagging import tag_corpus


def run_train(args: Namespace) -> Report:
    if (args.recipe, args.features) == ("paper", "none"):
        raise InputError("--recipe paper with --features none leaves the tagger nothing to see")
    codes = Codes.load(args.codes)
    lang = codes.language(args.lang)
    sentences = read_treebank(find_texts(args.inputs, args.encoding))
    with writing(out_folder(args), args.overwrite) as output:
        manifest, crf = train(
            sentences, codes, lang, {"recipe": args.recipe, "features": args.features}, args.iterations
        )
        # With its own copy of the codes' arrays, a tagger works wherever it is taken.
        own = {key: value for key, value in codes.manifest.items() if key not in ("files", "arrays")}
        commit_blobs(output, manifest | {"codes": own}, codes.blobs | {"crf": crf})
    line = f"{manifest['sentences']:,} sentences, {manifest['words']:,} words, {len(manifest['tags'])} tags"
    return Report(
        {"out": str(output.folder), **manifest},
        [f"{output.folder}: trained on {line}; it tags {', '.join(codes.langs)}"],
    )


def run_tag(args: Namespace) -> Report:
    tagger = Tagger.load(args.tagger, args.codes, args.lang)
    streams = find_texts(args.inputs, args.encoding)
    one_file = is_one_file(args.out, ".conllu")
    place = folder_beside(args.out, args.overwrite) if one_file else nullcontext(out_folder(args))
    with place as folder, writing(folder, args.overwrite) as output, running(args) as runner:
        files, counts = tag_corpus(tagger, streams, runner, output.staging, args.partitions)
        if one_file:
            with text_sink(args.out, args.overwrite) as sink:
                for name in files:
                    with (output.staging / name).open() as file:
                        shutil.copyfileobj(file, sink)
        else:
            manifest = new_manifest("tagged", settings={"lang": tagger.lang, **counts}, texts=[])
            output.commit(manifest, {f"part-{number:06}.conllu": name for number, name in enumerate(files)})
    line = f"{args.out}: tagged {counts['words']:,} words in {counts['sentences']:,} sentences"
    blank = counts["lines_without_words"]
    return Report({"out": args.out, **counts}, [line + f"; {blank:,} lines had no word" * bool(blank)])


def run_evaluate(args: Namespace) -> Report:
    found = evaluate(
        Tagger.load(args.tagger, args.codes, args.lang), read_treebank(find_texts(args.inputs, args.encoding))
    )
    rows = [
        [tag, own["words"], *(f"{own[name]:.3f}" for name in ("precision", "recall", "f"))]
        for tag, own in found["tags"].items()
    ]
    line = f"accuracy {found['accuracy']:.3f} on {found['words']:,} words"
    line += f"; always {found['majority_tag']} gives {found['majority_accuracy']:.3f}"
    return Report(found, [*table(["tag", "words", "precision", "recall", "F"], rows), line])
