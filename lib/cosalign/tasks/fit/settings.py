"""What a model is to be fitted with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from cosalign.core.embed.pooling import Pooling
from cosalign.core.text.characters import class_runs
from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.model.words.mapped import TransformerWords
from cosalign.tasks.fit.survey import Pairing

DEFAULT_DIM = 512
DEFAULT_SAMPLE = 1_000_000
MAX_POOLED_WIDTH = 8192
_ORDER_GAIN = 0.45  # of the coefficients after the first, where no map weighs them


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    langs: tuple[str, ...] = ()  # in the order of the input's columns; empty if they vary by row
    vectors: Mapping[str, str] = field(default_factory=dict)  # each language's file or table
    transformer: str | None = None
    layer: int | None = None
    base: str | None = None
    unaligned: bool = False
    extend: str | None = None
    dictionaries: Mapping[str, str] = field(default_factory=dict)
    map_from: str | None = None
    pivot: str | None = None
    recipe: str = "default"
    pooling: str = "dct"
    coefficients: int | None = None
    dim: int | None = None
    seed: int = 0
    sample: int = DEFAULT_SAMPLE
    epochs: int | None = None
    threads: int | None = None
    word_chars: str = ""

    @property
    def is_mapped(self) -> bool:
        """Whether the word vectors are given, and only maps between them are fitted."""
        return bool(self.vectors or self.transformer)

    @property
    def map_source(self) -> str:
        return self.map_from or ("dictionary" if self.dictionaries else "sentences")

    @property
    def cost(self) -> int:
        """Of the work on a byte of the corpus, in times the usual."""
        return TransformerWords.cost if self.transformer else 1

    def _faults(self) -> Iterator[str]:
        if self.recipe not in ("default", "paper"):
            yield "--recipe is default or paper"
        if self.pooling not in ("dct", "mean"):
            yield "--pooling is dct or mean"
        if any(value is not None and value < 1 for value in (self.coefficients, self.dim, self.sample)):
            yield "--coefficients, --dim and --sample are at least 1"
        if sum(map(bool, (self.vectors, self.transformer, self.base))) > 1:
            yield "give one of --vectors, --transformer and --base"
        if self.recipe == "paper" and not self.is_mapped:
            yield "--recipe paper needs --vectors or --transformer"
        if self.layer is not None and not self.transformer:
            yield "--layer needs --transformer"
        if self.epochs and self.is_mapped:
            yield "--epochs is for a learned table, not --vectors or --transformer"
        if self.pooling == "mean" and (self.coefficients or 1) > 1:
            yield "--pooling mean has no --coefficients"
        if self.map_from not in (None, "sentences") and not self.vectors:
            yield f"--map-from {self.map_from} needs --vectors"
        if self.dictionaries and self.transformer:
            yield "--dictionary is not for a --transformer, which has no table of words"
        if self.vectors and (self.map_source == "dictionary") != bool(self.dictionaries):
            yield "--map-from dictionary and --dictionary go together"
        if self.unaligned and not (self.base or self.dictionaries or self.extend):
            yield "--unaligned needs --base or --dictionary: something must tie the languages together"
        if self.unaligned and self.is_mapped:
            yield "--unaligned is not for --vectors or --transformer"
        if self.extend and any((self.base, self.transformer, self.dim, self.coefficients, self.word_chars, self.pivot)):
            yield "--extend keeps the model's --base, --transformer, --dim, --coefficients, --word-chars and --pivot"

    def check(self) -> None:
        for fault in self._faults():
            raise InputError(fault)

    def choose_pivot(self) -> str:
        if self.pivot and self.langs and not languages.choose(self.pivot, self.langs):
            raise InputError(f"unknown language {self.pivot!r} for --pivot: the input has {', '.join(self.langs)}")
        last = self.langs[-1] if self.langs else "en"
        return languages.choose(self.pivot or "en", self.langs) or self.pivot or last

    def pooled_by(self) -> Pooling:
        if self.pooling == "mean":
            return Pooling(mean=True)
        count = self.coefficients or 2
        return Pooling.dct(count) if self.is_mapped else Pooling((1.0, *[_ORDER_GAIN] * (count - 1)))

    def learned_width(self, sources: int = 1) -> int:
        """Of each source's word vectors. By default, a base doubles the sentence vectors' width."""
        coefficients = self.pooled_by().coefficients
        if not self.dim:
            return max(1, DEFAULT_DIM // max(2, coefficients))
        if self.dim % (coefficients * sources):
            with_base = f", and with a base of {coefficients * sources}" if sources > 1 else ""
            raise InputError(
                f"--dim must be a multiple of the {coefficients} coefficients of a learned model{with_base}"
            )
        return self.dim // (coefficients * sources)

    def check_width(self, width: int) -> None:
        if width * self.pooled_by().coefficients > MAX_POOLED_WIDTH:
            raise InputError(
                f"coefficients times the words' width is over {MAX_POOLED_WIDTH:,}; take fewer --coefficients"
            )

    def pairing(self) -> Pairing:
        known = self.langs or tuple(self.vectors) or None
        return Pairing(Tokenizer(class_runs(self.word_chars)), self.choose_pivot(), known, unaligned=self.unaligned)
