"""One table for all languages, learned from parallel text."""

from __future__ import annotations

from cosalign.core.embed.embedding import Embedder, TableEmbedder
from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.summed_table import SummedTable
from cosalign.core.text.tokens import Tokenizer
from cosalign.formats.store.blobs import Blob, arrays_of, blobs_under, prefixed
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import Stored
from cosalign.model.words.unmapped import UnmappedWords


class LearnedWords(UnmappedWords):
    """A language that was added later has rows of its own, which lie over the shared ones."""

    kind = "learned"
    remembers_pairs = True

    @classmethod
    def of(cls, spec: ModelSpec, tokenizer: Tokenizer, table: LearnedTable) -> LearnedWords:
        # One that goes on from a model of format 1 or 2 has no prefixes, and one of a few words may have no rows.
        if table.prefixes is None or not len(table.keys):
            return cls(spec, tokenizer, Stored({}, table_blobs("table", table)))
        summed = SummedTable.of(table, table.prefixes)
        arrays = {"keys": summed.keys, "rows": summed.rows, "scales": summed.scales, "prefixes": summed.prefixes}
        return cls(spec, tokenizer, Stored({}, {f"table.{name}": Blob.of(array) for name, array in arrays.items()}))

    def _owner(self, lang: str) -> str | None:
        """The language, if it has rows of its own."""
        return lang if self._blobs("added", lang) else None

    def _open(self, owner: str | None) -> LearnedTable | SummedTable:
        classes = self.tokenizer.classes
        if owner is not None:
            added = arrays_of(self._blobs("added", owner))
            return LearnedTable(added["keys"], added["rows"], classes, under=_by_feature(self._table(None)))
        shared = arrays_of(blobs_under("table", self.stored.blobs))
        if "scales" in shared:
            return SummedTable(**shared, classes=classes)
        return LearnedTable(shared["keys"], shared["rows"], classes)

    def _table(self, owner: str | None) -> LearnedTable | SummedTable:
        return self._on_demand.get(("table", owner), lambda: self._open(owner))

    def table(self, lang: str) -> LearnedTable | SummedTable:
        return self._table(self._owner(lang))

    def feature_table(self, lang: str) -> LearnedTable:
        """For training to go on from."""
        return _by_feature(self.table(lang))

    def embedder(self, lang: str) -> Embedder:
        return self._on_demand.get(("embedder", self._owner(lang)), lambda: TableEmbedder(self.table(lang)))


def _by_feature(table: LearnedTable | SummedTable) -> LearnedTable:
    return table.by_feature if isinstance(table, SummedTable) else table


def table_blobs(prefix: str, table: LearnedTable) -> dict[str, Blob]:
    return prefixed(prefix, {"keys": Blob.of(table.keys), "rows": Blob.of(table.rows)})
