"""Word links and the lexicon beside eflomal: AER on XL-WA's test rows, CPU time on one core, and P@1 against MUSE.

Both aligners are given one file: XL-WA's rows, and then the tokenised training pairs. Our models never see XL-WA.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import resource
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import eflomal
import pandas as pd
from corpora import arguments, based_model, cosalign, learned_model, print_table, read_tsv

LANGS = ("es", "hu", "ru")
SAMPLERS = {"eflomal": 3, "eflomal, one sampler": 1}  # its default, and its fastest
STEM_LETTERS = 5

Links = set[tuple[int, int]]


@dataclass(frozen=True)
class Corpus:
    lang: str
    gold: pd.DataFrame
    pairs: pd.DataFrame  # the gold rows first
    file: Path


@dataclass(frozen=True)
class Aligned:
    lines: list[tuple[str, str]]  # of forward and reverse links
    seconds: float

    def links(self, join: Callable[[Links, Links], Links], count: int | None = None) -> Iterable[Links]:
        return (join(parsed(forward), parsed(reverse)) for forward, reverse in self.lines[:count])


def gold_file(args: argparse.Namespace, lang: str) -> Path:
    return args.data / f"word-alignments/xlwa.en-{lang}.tsv.xz"


def corpus_of(args: argparse.Namespace, lang: str) -> Corpus:
    columns = ["en", lang]
    gold = read_tsv(gold_file(args, lang))
    training = pd.concat(map(read_tsv, sorted(args.data.glob(f"parallel/train/en-{lang}/*"))))[columns]
    tokenised = training.map(lambda text: " ".join(re.findall(r"\w+|[^\w\s]", text)))
    pairs = pd.concat([gold[columns], tokenised])
    file = args.work / f"links.en-{lang}.tsv"
    file.write_text("".join(f"{left}\t{right}\n" for left, right in [columns, *pairs.to_numpy()]))
    return Corpus(lang, gold, pairs, file)


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process and of those that it starts."""

    def used() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = used()
    work()
    return used() - before


def parsed(line: str) -> Links:
    return {(int(left), int(right)) for left, right in (link.split("-") for link in line.split())}


def grow_diag_final_and(forward: Links, reverse: Links) -> Links:
    links = forward & reverse
    lefts = {i for i, _ in links}
    rights = {j for _, j in links}

    def add(i: int, j: int) -> None:
        links.add((i, j))
        lefts.add(i)
        rights.add(j)

    size = -1
    while size < len(links):
        size = len(links)
        for i, j in sorted((forward | reverse) - links):
            is_beside = any((i + down, j + across) in links for down in (-1, 0, 1) for across in (-1, 0, 1))
            if is_beside and (i not in lefts or j not in rights):
                add(i, j)
    for i, j in [*sorted(forward), *sorted(reverse)]:
        if i not in lefts and j not in rights:
            add(i, j)
    return links


JOINS: dict[str, Callable[[Links, Links], Links]] = {
    "forward": lambda forward, _: forward,
    "reverse": lambda _, reverse: reverse,
    "intersection": set.intersection,
    "union": set.union,
    "grow-diag-final-and": grow_diag_final_and,
}


def run_eflomal(args: argparse.Namespace, corpus: Corpus, samplers: int) -> Aligned:
    forward, reverse, timing = (
        args.work / f"eflomal-{samplers}.{corpus.lang}.{suffix}" for suffix in ("forward", "reverse", "seconds")
    )
    if not (args.reuse and timing.exists()):
        aligner = eflomal.Aligner(n_samplers=samplers, source_prefix_len=STEM_LETTERS, target_prefix_len=STEM_LETTERS)
        sides = [corpus.pairs[lang].str.lower().tolist() for lang in corpus.pairs]
        timing.write_text(json.dumps(cpu_seconds(lambda: aligner.align(*sides, str(forward), str(reverse)))))
    lines = zip(forward.read_text().splitlines(), reverse.read_text().splitlines(), strict=True)
    return Aligned(list(lines), json.loads(timing.read_text()))


def error_rate(corpus: Corpus, links: Iterable[Links], split: str) -> float:
    rows = zip(links, corpus.gold["links"], corpus.gold["split"], strict=True)
    both = [(given, parsed(gold)) for given, gold, name in rows if name == split]
    right = sum(len(given & gold) for given, gold in both)
    return 100 * (1 - 2 * right / sum(len(given) + len(gold) for given, gold in both))


def eflomal_error(corpus: Corpus, aligned: Aligned) -> str:
    """With the way of joining its two directions that is best on the development rows."""
    count = len(corpus.gold)
    best = min(JOINS, key=lambda name: error_rate(corpus, aligned.links(JOINS[name], count), "dev"))
    return f"{error_rate(corpus, aligned.links(JOINS[best], count), 'test'):.1f} ({best})"


def run_on(command: str, corpus: Corpus, file: Path, model: Path, out: Path) -> None:
    langs = f"en,{corpus.lang}"
    cosalign(command, file, "--langs", langs, "--model", model, "--out", out, "--overwrite", "--master", "none")


def our_error(args: argparse.Namespace, corpus: Corpus, model: Path) -> str:
    out = args.work / "linked.tsv"
    run_on("links", corpus, gold_file(args, corpus.lang), model, out)
    return f"{error_rate(corpus, map(parsed, read_tsv(out)['links']), 'test'):.1f}"


def speeds(args: argparse.Namespace, corpus: Corpus, peers: Mapping[str, Aligned]) -> list[str]:
    """Ours include reading and writing. The command's start is timed on XL-WA's few rows alone."""
    model = learned_model(args, corpus.lang)
    out = args.work / "linked"
    starting = cpu_seconds(lambda: run_on("links", corpus, gold_file(args, corpus.lang), model, out))
    linking = cpu_seconds(lambda: run_on("links", corpus, corpus.file, model, out))
    fit = ("fit", corpus.file, "--out", args.work / "timed", "--overwrite", "--master", "none")
    fitting = f"{cpu_seconds(lambda: cosalign(*fit)):.0f}" if corpus.lang in args.fit else ""
    count = len(corpus.pairs)
    seconds = [linking, linking - starting, *(peer.seconds for peer in peers.values())]
    return [f"{count:,}", *(f"{count / taken:,.0f}" for taken in seconds), f"{linking:.1f}", fitting]


def muse(args: argparse.Namespace, corpus: Corpus) -> dict[str, set[str]]:
    """The translations of each listed English word that is in the corpus."""
    seen = {word for text in corpus.pairs["en"] for word in text.lower().split()}
    translations = defaultdict(set)
    for file in args.data.glob(f"dictionaries/muse/en-{corpus.lang}.*.txt"):
        for source, target in map(str.split, file.read_text().splitlines()):
            if source in seen:
                translations[source].add(target)
    return translations


def counted_lexicon(corpus: Corpus, links: Iterable[Links]) -> dict[str, str]:
    """Each word's commonest partner, as in ours: in lower case, without numbers and signs, and ties by spelling."""
    counts = Counter[tuple[str, str]]()
    for (left, right), pair_links in zip(corpus.pairs.to_numpy(), links, strict=True):
        sources = left.lower().split()
        targets = right.lower().split()
        counts.update((sources[i], targets[j]) for i, j in pair_links if targets[j][0].isalpha())
    return dict(sorted(counts, key=lambda words: (-counts[words], words), reverse=True))


def lexicon_figures(args: argparse.Namespace, corpus: Corpus, peer: Aligned) -> list[str]:
    translations = muse(args, corpus)

    def precision(lexicon: Mapping[str, str]) -> str:
        right = sum(lexicon.get(word) in listed for word, listed in translations.items())
        return f"{100 * right / len(translations):.1f}"

    out = args.work / "lexicon.tsv"
    run_on("lexicon", corpus, corpus.file, learned_model(args, corpus.lang), out)
    ours = read_tsv(out).drop_duplicates("en").set_index("en")[corpus.lang].to_dict()
    theirs = [counted_lexicon(corpus, peer.links(JOINS[name])) for name in ("intersection", "forward", "reverse")]
    return [f"{len(translations):,}", *map(precision, [ours, *theirs])]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--langs", nargs="+", default=LANGS, choices=LANGS)
    parser.add_argument("--fit", nargs="*", default=LANGS, help="the languages whose fitting is timed")
    parser.add_argument("--reuse", action="store_true", help="take eflomal's links and times from the last run")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    models = {
        lang: (learned_model(args, lang), based_model(args, lang), based_model(args, lang, unaligned=True))
        for lang in args.langs
    }
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    errors = []
    rates = []
    lexicons = []
    for lang in args.langs:
        corpus = corpus_of(args, lang)
        peers = {name: run_eflomal(args, corpus, samplers) for name, samplers in SAMPLERS.items()}
        ours = [our_error(args, corpus, model) for model in models[lang]]
        errors.append([lang, *ours, *(eflomal_error(corpus, peer) for peer in peers.values())])
        rates.append([lang, *speeds(args, corpus, peers)])
        lexicons.append([lang, *lexicon_figures(args, corpus, peers["eflomal"])])
    print_table(["AER", "learned", "with a base", "a base alone", *SAMPLERS], errors)
    timed = ["links", "links, less its start", *SAMPLERS]
    print_table(["pairs a second", "pairs", *timed, "seconds to link", "seconds to fit"], rates)
    print_table(["P@1", "words", "lexicon", "eflomal, intersection", "forward", "reverse"], lexicons)


if __name__ == "__main__":
    main()
