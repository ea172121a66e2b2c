import csv
import gzip
import io
import json
import random
from contextlib import suppress
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosalign import InputError
from cosalign.engine.runner import LocalRunner
from cosalign.formats.corpus.conllu import read_treebank
from cosalign.formats.corpus.files import find_texts
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.rejected import rejected_rows
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split, plan
from cosalign.formats.vectors.table import load_table
from cosalign.formats.vectors.wordlist import read_word_pairs
from support import LEXICONS, parallel, treebank, word_vectors, write_vectors

LANGS = Request(langs=("fr", "en"))


def as_csv(rows):
    csv.writer(out := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_ALL).writerows([("fr", "en"), *rows])
    return out.getvalue().encode()


def as_parquet(rows):
    pq.write_table(pa.table(list(zip(*rows, strict=True)), names=["fr", "en"]), out := io.BytesIO())
    return out.getvalue()


def as_tmx(rows):
    unit = '<tu><tuv xml:lang="fr"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>'
    return f"<tmx><body>{''.join(unit.format(*map(escape, row)) for row in rows)}</body></tmx>".encode()


# Each writer, with the characters that its format cannot hold.
WRITERS = {
    "tsv": (lambda rows: "".join(f"{a}\t{b}\n" for a, b in [("fr", "en"), *rows]).encode(), "\t\n\r"),
    "pipes": (lambda rows: "".join(f"{a} ||| {b}\n" for a, b in [("fr", "en"), *rows]).encode(), "| \t\n\r"),
    "csv": (as_csv, "\r"),
    "jsonl": (lambda rows: "".join(json.dumps({"fr": a, "en": b}) + "\n" for a, b in rows).encode(), ""),
    "parquet": (as_parquet, ""),
    "tmx": (as_tmx, "".join(map(chr, [*range(9), *range(11, 32), 0xFFFE, 0xFFFF]))),
}


def read(splits):
    batches = [batch for split in splits for batch in split.batches()]
    kept = [row for batch in batches for row in batch.rows.to_pylist()]
    return kept, sorted(
        (row for batch in batches for row in rejected_rows(batch).to_pylist()), key=lambda row: row["source_line"]
    )


@pytest.mark.parametrize("form", WRITERS)
@given(st.data())
def test_any_text_survives(tmp_path, form, data):
    write, impossible = WRITERS[form]
    letters = st.characters(codec="utf-8", exclude_characters=impossible + "\0\ufeff\ufdd0")
    text = st.text(
        letters | st.sampled_from([c for c in "\"',;\\\n\t\u2028\x85 <&" if c not in impossible]), max_size=12
    )
    rows = data.draw(st.lists(st.tuples(text, text), max_size=8)) + [("Un chat.", "A cat.")]  # noqa: RUF005
    (tmp_path / f"a.{form}").write_bytes(write(rows))
    kept, rejected = read(map(Split, find_sources([f"{tmp_path}/a.{form}"], LANGS)))
    assert [(row["fr"], row["en"]) for row in kept] == [row for row in rows if row[0].strip() and row[1].strip()]
    assert len(kept) + len(rejected) == len(rows)


@given(
    st.lists(st.sampled_from([b"a\tb", b"", b"c\xc3\xa9\td\r", b"x", b"\xff\ty", b"e\rf\tg"]), max_size=30), st.data()
)
def test_a_file_split_at_any_byte_reads_as_it_does_whole(tmp_path, lines, data):
    mark = data.draw(st.sampled_from([b"", b"\xef\xbb\xbf"]))
    end = data.draw(st.sampled_from([b"", b"\n"]))
    (tmp_path / "a.tsv").write_bytes(mark + b"\n".join([b"fr\ten", *["é\tà".encode()] * 30, *lines]) + end)
    sources = find_sources([f"{tmp_path}/a.tsv"], LANGS)
    splits = plan(
        sources, LocalRunner().map, partitions=data.draw(st.integers(1, 70)), step=data.draw(st.integers(1, 50))
    )
    assert read(splits) == read([Split(sources[0])])


def mutations(content, count=60):
    rng = random.Random(len(content))
    for _ in range(count):
        changed = bytearray(content)
        for _ in range(rng.choice([1, 1, 3, 20])):
            at = rng.randrange(min(len(changed), rng.choice([40, 120, 10**6])) + 1)
            changed[at : at + rng.choice([0, 1, 1, 9, 10**6])] = rng.choice(
                [rng.randbytes(1), b"", b"\n", b'"', b"\0", b"9" * 9]
            )
        yield bytes(changed)


def samples(folder):
    from gensim.models import FastText, KeyedVectors
    from gensim.models.fasttext import save_facebook_model

    def corpus(path):
        return read(map(Split, find_sources([path], LANGS)))

    def table(path):
        return load_table(path).open().lookup(pa.array(["unknown", "é"]))

    for form, (write, _) in WRITERS.items():
        yield f"a.{form}", write(parallel(8)), corpus
    yield "a.gz", gzip.compress(WRITERS["tsv"][0](parallel(8)), mtime=0), corpus
    text = write_vectors(folder / "v", LEXICONS["ru"][:9], word_vectors("ru")[:9, :4])
    yield "a.vec", text.read_bytes(), table
    KeyedVectors.load_word2vec_format(text).save_word2vec_format(folder / "w", binary=True)
    yield "a.w2v", (folder / "w").read_bytes(), table
    save_facebook_model(
        FastText([LEXICONS["ru"][:9]], vector_size=4, min_count=1, bucket=9, workers=1), str(folder / "f")
    )
    yield "a.bin", (folder / "f").read_bytes(), table
    yield "a.conllu", treebank(folder / "t", "ru", 3).read_bytes(), lambda path: read_treebank(find_texts([path], None))
    listed = [lambda words: np.ones(len(words), bool)] * 2
    yield "a.txt", b"chat,cat\nchien,dog\nrat,rat\n", lambda path: read_word_pairs(path, ("fr", "en"), listed)


def test_mutated_files_give_a_result_or_our_own_error(tmp_path):
    for name, content, reader in list(samples(tmp_path)):
        results = 0
        for changed in [content, *mutations(content)]:
            (tmp_path / name).write_bytes(changed)
            with suppress(InputError):
                results += len(reader(str(tmp_path / name))) > 0
        assert 0 < results <= 60, name
