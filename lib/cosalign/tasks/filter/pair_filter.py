"""What is done to each row once: the rules, the score, and the keys by which it may turn out to repeat another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Floats, as_mask, one_chunk
from cosalign.core.runtime.hashing import combine, hash_strings
from cosalign.core.text.damage import repaired
from cosalign.core.text.keys import template_keys
from cosalign.core.text.pairs import Langs, Pairs, pair_keys
from cosalign.engine.source_counts import count_words
from cosalign.formats.corpus.records import Batch, conform
from cosalign.model.folded import FoldedModel
from cosalign.tasks.filter.columns import EARLIER, EXCLUDED, EXPLANATION, KEPT, MATCHED, PASSED, REPEATS
from cosalign.tasks.filter.exclusion import Exclusion
from cosalign.tasks.filter.neighbours import WORDING, are_calls, wording_of
from cosalign.tasks.filter.rule import LanguageFacts, PairTexts, Rule
from cosalign.tasks.filter.rules import CopyRule, chosen_rules
from cosalign.tasks.filter.settings import FilterSettings
from cosalign.tasks.row_languages import language_pairs, without_unknown_languages

# What the later stages need of a row that could be read.
VERDICT = np.dtype(
    [
        ("row", np.int64),  # among all the rows of its part
        ("passed", np.bool_),  # the rules
        ("excluded", np.bool_),  # which no reviewer may overrule
        ("stands", np.bool_),  # an earlier run rejected it, and nothing asks for it back
        ("repeats", np.bool_),  # that run found it a duplicate
        ("reviewed", np.bool_),  # a reviewer has set `passed` and `merit`
        ("score", np.float32),  # NaN if it has none
        ("merit", np.float32),  # what the threshold is applied to: the score, unless something overrules it
        ("words", np.int32),  # on the pivot's side
        ("pair", np.uint64),
        ("first_unique", np.uint64),  # the keys of --unique template or sentence
        ("second_unique", np.uint64),
    ]
)
ALWAYS_KEPT = np.inf  # as a merit
EVEN_ODDS = 0.5  # the merit of a row that a rule had kept from being scored, and that --skip brings back
_ROUNDING = 1e-4  # scores of the same pair by the same model differ by less


@dataclass(frozen=True)
class Judged:
    batch: Batch  # with the rules' rejections, and a score for every other row
    verdicts: Array
    wording: Array  # for each verdict
    excluded: Counter[str]  # rows, by test set


@dataclass(frozen=True)
class _JudgedPairs:
    verdicts: Array
    wording: Array
    scores: Floats  # for the output; NaN where there is none
    strings: pa.Table  # the reason, and the `added_columns`
    excluded: Mapping[str, int]


def added_columns(settings: FilterSettings, exclusion: Exclusion) -> pa.Schema:
    """Beside the score."""
    return pa.schema([*(MATCHED if exclusion.names else ()), *([EXPLANATION] if settings.explain else ())])


def _floats(column: pa.ChunkedArray) -> Floats:
    return np.asarray(one_chunk(column).to_numpy(zero_copy_only=False))


def _is_one_of(column: pa.ChunkedArray, *values: str | None) -> Array:
    return as_mask(pc.is_in(column, pa.array(values, pa.string())))


@dataclass(frozen=True)
class PairFilter:
    settings: FilterSettings
    facts: LanguageFacts
    exclusion: Exclusion
    model: FoldedModel | None  # None if the rows have their scores already
    pivot: str
    known: tuple[str, ...] | None  # the languages that can be judged; None for any
    has_scores: bool = True  # with no model: whether the rows bring their scores; if not, the rules alone judge

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what the rules have cached."""
        return PairFilter, tuple(getattr(self, column.name) for column in fields(self))

    @cached_property
    def _rules(self) -> list[Rule]:
        return chosen_rules(self.settings, self.facts)

    def explanations(self, pairs: Pairs, langs: Langs, reasons: Array, is_scored: Array) -> Array:
        """What is wrong with each pair, by the rule that it broke or else by the model; None if nothing is known."""
        from cosalign.tasks.filter.explanations import findings  # which brings all of `diff` and `align`

        phrases = np.full(len(pairs), None, object)
        if self.model and is_scored.any():
            phrases[is_scored] = findings(self.model, pairs.where(is_scored), langs)
        for rule in self._rules:
            if (broken := reasons == rule.reason).any():
                phrases[broken] = rule.describe(PairTexts(pairs.where(broken), langs, self.facts.tokenizer))
        return phrases

    def _reasons(self, pairs: PairTexts, is_open: Array) -> Array:
        """Each open pair's first reason, or None."""
        reasons = np.full(len(is_open), None, object)
        for rule in self._rules if is_open.any() else ():
            broken = is_open & rule.mask(pairs)
            reasons[broken] = rule.reason
            is_open = is_open & ~broken
        return reasons

    def _keys(self, pairs: PairTexts, verdicts: Array) -> None:
        # Each side counts with its language: a row whose sides are swapped must not displace the right one.
        langs = hash_strings(pa.array(pairs.langs))
        sides = [combine(keys, lang) for keys, lang in zip(pairs.keys, langs, strict=True)]
        verdicts["pair"] = pair_keys(*sides)
        if self.settings.unique == "sentence":
            verdicts["first_unique"], verdicts["second_unique"] = sides if langs[0] < langs[1] else sides[::-1]
        elif self.settings.unique == "template":
            left, right = pairs.tokens
            templates = combine(template_keys(left, right), langs[0]), combine(template_keys(right, left), langs[1])
            verdicts["first_unique"] = pair_keys(*templates)

    def _merits(self, scores: Floats, before: pa.Table) -> Floats:
        """With no new cut, what an earlier run kept or --skip brings back stays, unless a model scores it lower."""
        merits = np.nan_to_num(scores, nan=EVEN_ODDS if self.has_scores else 1)
        if self.settings.asks_for_cut:
            return merits
        stays = _is_one_of(before[EARLIER.name], KEPT)
        if self.model:
            stays = stays & (scores > _floats(before[self.settings.score_column]) - _ROUNDING)
        else:
            stays = stays | (_is_one_of(before[EARLIER.name], None) & as_mask(before[REPEATS.name].is_valid()))
        return np.where(stays, ALWAYS_KEPT, merits)

    def _wording(self, pairs: PairTexts, is_copy: Array) -> Array:
        if self.settings.asks_for_cut:
            return np.zeros(len(is_copy), WORDING)
        wording = wording_of(pairs.tokens)
        if not self.settings.strict_markup:  # in a translator's file, "Done." beside "Done." is a fault
            wording["is_call"][is_copy] = are_calls(pairs.bare.where(is_copy))
        return wording

    def _judge_pairs(self, pairs: PairTexts, before: pa.Table) -> _JudgedPairs:
        """`before` has what an earlier run said of each pair, or nulls."""
        earlier = before[EARLIER.name]
        stands = ~_is_one_of(earlier, None, KEPT, PASSED)
        is_open = ~stands if self.model else _is_one_of(earlier, None)
        matches = self.exclusion.match(pairs)
        reasons = self._reasons(pairs, is_open & ~matches.mask)
        reasons[stands] = earlier.filter(stands).to_pylist()
        reasons[matches.mask] = EXCLUDED

        verdicts = np.zeros(len(reasons), VERDICT)
        verdicts["passed"] = passed = np.equal(reasons, None)  # type: ignore[call-overload]
        verdicts["excluded"] = reasons == EXCLUDED
        verdicts["repeats"] = as_mask(before[REPEATS.name])
        verdicts["stands"] = stands | verdicts["repeats"]
        wording = self._wording(pairs, (reasons == CopyRule.reason) & ~stands)
        scores = np.where(passed | stands, _floats(before[self.settings.score_column]), np.nan)
        if self.model:
            may_stay = passed | wording["is_call"]
            scores[may_stay] = self.model.score(pairs.given.where(may_stay), pairs.langs)
        verdicts["score"] = np.where(wording["is_call"], np.nan, scores)
        verdicts["merit"] = self._merits(verdicts["score"], before)
        self._keys(pairs, verdicts)
        if self.settings.keep_words:
            verdicts["words"] = count_words(pairs.given.left if pairs.langs[0] == self.pivot else pairs.given.right)

        strings = {"reason": pa.array(reasons, pa.string())}
        if self.exclusion.names:
            strings |= zip(MATCHED.names, (matches.test_sets, matches.sentences), strict=True)
        if self.settings.explain:
            phrases = self.explanations(pairs.given, pairs.langs, reasons, ~np.isnan(verdicts["score"]))
            strings[EXPLANATION.name] = pa.array(phrases, pa.string())
        return _JudgedPairs(verdicts, wording, scores, pa.table(strings), matches.counts)

    def _with_strings(self, batch: Batch, strings: pa.Table) -> Batch:
        """What an earlier run wrote in these columns stays where this one has nothing to say."""
        for name in strings.column_names[1:]:
            is_renewed = name == EXPLANATION.name and self.model
            earlier = [batch.rows[name]] if name in batch.rows.column_names and not is_renewed else []
            batch = batch.with_column(name, pc.coalesce(strings[name], *earlier))
        return batch.reject_each(one_chunk(strings["reason"]))

    def judge(self, batch: Batch) -> Judged:
        batch = without_unknown_languages(batch, self.known)
        if self.settings.repair:
            for text in batch.texts:
                batch = batch.with_column(text.name, repaired(batch.text(text)))
        column = self.settings.score_column
        before = conform(batch.rows, pa.schema([EARLIER, REPEATS, (column, pa.float32())]))
        verdicts = np.zeros(len(batch.rows), VERDICT)
        wording = np.zeros(len(batch.rows), WORDING)
        scores = np.zeros(len(batch.rows), np.float32)
        excluded: Counter[str] = Counter()
        strings = []
        for langs, rows in language_pairs(batch, batch.texts, self.known):
            pairs = PairTexts(batch.pairs().where(rows), langs, self.facts.tokenizer)
            judged = self._judge_pairs(pairs, before.filter(rows))
            verdicts[rows] = judged.verdicts
            wording[rows] = judged.wording
            scores[rows] = judged.scores
            excluded.update(judged.excluded)
            strings.append((np.flatnonzero(rows), judged.strings))
        verdicts["row"] = batch.order
        wording["source"] = hash_strings(one_chunk(batch.rows["source_file"])).astype(np.uint32)
        if self.model or not self.has_scores:
            batch = batch.with_column(column, pa.array(scores, from_pandas=True))
        added = pa.schema([("reason", pa.string()), *added_columns(self.settings, self.exclusion)])
        ordered = Batch(batch.rows.select([]), ()).with_columns_by_rows(added, strings).rows
        return Judged(self._with_strings(batch, ordered), verdicts, wording, excluded)
