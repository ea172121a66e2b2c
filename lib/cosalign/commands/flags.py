"""Every command's options. Nothing heavy is imported here, so that help is instant."""

from __future__ import annotations

from cosalign.commands.options import (
    choice,
    command,
    distinct,
    flag,
    inputs,
    listing,
    number,
    out,
    per_language,
    place,
    some_of,
    switch,
)

_RULES = ("duplicate", "copy", "wrong_language", "length", "low_score")
_COUNT = number(int, 1)
_SHARE = number(float, 0, 1)
_INPUT = inputs("INPUT", "files, folders, globs or URIs; - is standard input")
_ENCODING = flag("--encoding", "NAME", "of text that is not UTF-8 and has no byte-order mark")
_READING = (
    flag("--langs --lang", "A,B", "the languages, in column order", (), type=distinct),
    flag("--columns", "LANG=COLUMN,...", "the text columns, by name or by number from 1", (), type=listing),
    flag("--lang-columns", "A,B", "the columns that name each text's language, row by row", (), type=listing),
    choice("--format", "text tsv csv pipes jsonl parquet tmx", "the input's format, where its content misleads"),
    _ENCODING,
)
_MAX_REJECTED = flag("--max-rejected", "SHARE", "fail if more of the rows are unreadable (default: 0.05)", type=_SHARE)
_MASTER = flag("--master", "URL", "Spark's master, or none for a plain loop (default: spark-submit's, else local[*])")
_SPARK = (_MASTER, flag("--partitions", "N", "about how many tasks to cut the work into", type=number(int, 1, 99_999)))
_CORPUS = (*_READING, _MAX_REJECTED, *_SPARK)
_MODEL = flag("--model", "MODEL", "a fitted model", required=True)
_VECTORS = per_language("--vectors", "LANG=PATH", "a language's vector file or imported table")
_WORDS_FROM = (_VECTORS, flag("--model", "MODEL", "take the word vectors from a fitted model instead"))
_SEED = flag("--seed", "N", "the random seed", 0, type=number(int, 0, 2**32 - 1))
_PIVOT = flag("--pivot", "LANG", "the language that the others are mapped into (default: en, else the last)")
_RECIPE = choice("--recipe", "default paper", "ours, or exactly the paper's", "default")
_INCREMENTAL = switch("--incremental", "do only the inputs that are new or changed, and drop those that are gone")
_REPORT = flag("--report", "FILE.html", "also write a page with plots")
_SCORE_COLUMN = flag("--score-column", "NAME", "the column of scores", "score")
_ROWS_OUT = out("DIR", "a folder of Parquet, or one text file if it ends in .tsv or .tsv.gz; - is standard output")
_TRAINING = (
    _SEED,
    flag("--sample", "N", "the most pairs that a learned table is trained on", 1_000_000, type=_COUNT),
    flag("--epochs", "N", "passes over them (default: chosen on held-out pairs)", type=_COUNT),
    flag("--threads", "N", "for training (default: all cores)", type=number(int, 1, 1024)),
    flag("--word-chars", "CHARS", "signs that belong to words, such as the apostrophe of ng'ombe", ""),
)
_CODING = (
    flag("--seed-words", "identical|FILE", "pairs to fit the map on; LANG=FILE for one language", (), action="append"),
    flag("--refine", "N", "rounds of self-learning (default: 0 for the paper's recipe, else 5)", type=number(int, 0)),
    choice("--engine", "native spams", "the lasso solver", "native"),
    flag("--limit", "N", "code only each language's first N words", type=_COUNT),
    _ENCODING,
    *_SPARK,
)
_CODES = place("codes", "the output of sparse fit")
_LANG = flag("--lang", "LANG", "the language of the text", required=True)
_TAGGING = (
    flag("--tagger", "TAGGER", "a trained tagger", required=True),
    flag("--codes", "CODES", "any codes over the tagger's atoms (default: those it was trained with)"),
    _LANG,
    _ENCODING,
)

COMMANDS = {
    "demo": command(
        "Fit, encode and show some translations, on a bundled sample or on your corpus",
        flag("inputs", "INPUT", "a parallel corpus (default: a small model-written sample)", (), nargs="*"),
        flag("--out", "DIR", "keep the model and the vectors here"),
        switch("--overwrite", "replace an existing output"),
        *_READING, _MASTER,
    ),
    "fit": command(
        "Fit a model on parallel text",
        _INPUT, *out("MODEL", "the model's folder"), _VECTORS,
        flag("--transformer", "NAME", "a Hugging Face encoder, by name or folder, for the word vectors"),
        flag("--layer", "N", "its layer (default: the last)", type=int),
        _PIVOT, _RECIPE,
        choice("--pooling", "dct mean", "how words become a sentence", "dct"),
        flag("--coefficients", "N", "how many DCT coefficients (default: 2)", type=_COUNT),
        flag("--dim", "N", "the vectors' width (default: 512 at most; the paper's recipe keeps all)", type=_COUNT),
        choice("--map-from", "sentences dictionary alignments", "what the maps are fitted on (default: sentences)"),
        per_language("--dictionary", "LANG=FILE", "a word list between LANG and the pivot"),
        flag("--min-accuracy", "PERCENT", "fail if held-out P@1 is lower", type=number(float, 0, 100)),
        *_TRAINING, *_CORPUS,
    ),
    "encode": command(
        "Write a vector for each text, as Parquet",
        _INPUT, _MODEL, *out("DIR", "a folder of Parquet"),
        choice("--engine", "arrow udf", "workers write through Arrow, or a pandas UDF feeds Spark's writer", "arrow"),
        choice("--dtype", "float32 int8", "of the stored vectors", "float32"),
        switch("--drop-text", "leave the text columns out"),
        _INCREMENTAL, *_CORPUS,
    ),
    "evaluate": command(
        "Measure translation retrieval on a test set, or mined pairs against a gold list",
        _INPUT, flag("--model", "MODEL", "a fitted model"),
        flag("--gold", "FILE", "the true pairs of ids, two a line; INPUT is then the output of mine"),
        _REPORT, *_READING, _MAX_REJECTED,
    ),
    "score": command(
        "Give each pair the probability that its sides are translations",
        _INPUT, _MODEL, *_ROWS_OUT, _SCORE_COLUMN, _INCREMENTAL, *_CORPUS,
    ),
    "filter": command(
        "Keep a corpus's good pairs, and give every other a reason",
        _INPUT, flag("--model", "MODEL", "a fitted model (default: learn from the corpus itself)"), *_ROWS_OUT,
        switch("--aligned", "write DIR/corpus.LANG, a text file for each language, in place of Parquet"),
        flag("--threshold", "X", "the least score to keep (default: chosen from the scores)", type=_SHARE),
        flag("--keep-share", "SHARE", "keep at most this share of the rows, best first", type=_SHARE),
        flag("--keep-words", "N", "keep at most this many words of the pivot, best first", type=_COUNT),
        flag("--skip", "RULE,...", f"rules to switch off: {', '.join(_RULES)}", (), type=some_of(*_RULES)),
        flag("--exclude", "INPUT", "drop pairs with a side that occurs in this test set", (), action="append"),
        flag("--max-length", "N", "the length rule's most characters a side", 2000, type=_COUNT),
        flag("--max-ratio", "X", "its most times the usual ratio of lengths", 3.0, type=number(float, 1)),
        flag("--save-model", "MODEL", "also fit a model on the kept pairs"),
        _SCORE_COLUMN, _REPORT, *_TRAINING, *_CORPUS,
    ),
    "mine": command(
        "Find the translation pairs in two monolingual collections",
        place("source", "sentences in one language"), place("target", "sentences in another"), _MODEL, *_ROWS_OUT,
        flag("--threshold", "X", "the least margin", 1.1, type=number(float, 0)),
        flag("--min-score", "X", "the least score (default: the lower a pair's margin, the more)", type=_SHARE),
        switch("--exact", "compare every sentence with every other, however many there are"),
        flag("--probes", "N", "otherwise, how many clusters each sentence searches", 32, type=number(int, 1, 1024)),
        flag("--within", "COLUMN", "pair only sentences that agree in this column"),
        flag("--id-column", "NAME", "the sentences' ids (default: file:line, or the ids of id<TAB>text)"),
        *(own for own in _CORPUS if own.key != "lang_columns"),
    ),
    "ingest": command(
        "Store a corpus as Parquet, for reading many times", _INPUT, *out("CORPUS", "its folder"), *_CORPUS
    ),
    "vectors import": command(
        "Store word2vec, GloVe or fastText vectors as a table that opens at once",
        place("file", "text or binary vectors"), *out("TABLE", "its folder"),
        flag("--limit", "N", "only the first N words", type=_COUNT), _ENCODING,
    ),
    "sparse fit": command(
        "Learn a dictionary of atoms, and code every language's words against it",
        *_WORDS_FROM, *out("CODES", "their folder"), _PIVOT, _RECIPE,
        choice("--preprocess", "none unit center both", "unit length, then centring", "both"),
        choice("--mapping", "none linear orthogonal", "to the pivot (default: orthogonal; none for a learned table)"),
        flag("--atoms", "N", "the dictionary's size", 1024, type=number(int, 1, 16384)),
        flag("--penalty", "X", "the lasso's (default: aimed at a number of atoms; the paper's is 0.1)",
             type=number(float, 1e-4)),
        flag("--iterations", "N", "of dictionary learning (default: 300; the paper's is 1000)", type=_COUNT),
        _SEED, *_CODING,
    ),
    "sparse code": command(
        "Add a language to existing codes",
        _CODES, per_language("--vectors", "LANG=PATH", "its vector file or table", required=True),
        *out("MORE_CODES", "the new codes' folder"), *_CODING,
    ),
    "sparse overlap": command(
        "Measure how many atoms translations share",
        _CODES, flag("--words", "FILE", "a list of translated words", required=True),
        flag("--lang", "LANG", "the language to set beside the pivot (default: each)"), _ENCODING,
    ),
    "sparse show": command(
        "Show a word's atoms, and each atom's strongest words in each language",
        _CODES, flag("--word", "WORD", "a word"), flag("--lang", "LANG", "its language (default: the pivot)"),
        flag("--atom", "N", "an atom", type=number(int, 0)), flag("--top", "N", "words for each atom", 8, type=_COUNT),
    ),
    "tagger train": command(
        "Train a part-of-speech tagger on one language's treebank",
        inputs("CONLLU", "treebank files"), flag("--codes", "CODES", "the output of sparse fit", required=True), _LANG,
        *out("TAGGER", "its folder"), _RECIPE,
        choice("--features", "sparse dense none", "what the tagger sees of a word's vector", "sparse"),
        flag("--iterations", "N", "the most rounds of L-BFGS", 100, type=_COUNT), _ENCODING,
    ),
    "tagger tag": command(
        "Tag CoNLL-U or plain text in any coded language",
        inputs("INPUT", "CoNLL-U, or text with a sentence on each line"), *_TAGGING,
        *out("FILE_OR_DIR", "one file if it ends in .conllu or .conllu.gz, else a folder; - is standard output"),
        *_SPARK,
    ),
    "tagger evaluate": command("Measure a tagger on a treebank", inputs("CONLLU", "treebank files"), *_TAGGING),
    "probe": command(
        "Test what sentence vectors know, on X-Probe or SentEval tasks",
        place("tasks_dir", "LANG/TASK/{tr,va,te}.txt, or SentEval's TASK.txt files"), *_WORDS_FROM,
        flag("--langs --lang", "A,B", "only these languages", (), type=distinct),
        flag("--tasks", "A,B", "only these tasks", (), type=distinct),
        flag("--coefficients", "N", "try the mean, and 1 to N coefficients", 5, type=number(int, 1, 16)),
        switch("--shuffle-labels", "train on shuffled labels, as a control"),
        _SEED, _REPORT, _ENCODING,
    ),
    "info": command(
        "Describe anything that cosalign stored, or show how an input would be read",
        inputs("PATH", "a stored folder, or input files"), *_READING,
    ),
    "doctor": command("Check Java, Spark, Python and the packages, on the driver and the executors", _MASTER),
}  # fmt: skip
