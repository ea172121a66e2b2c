"""One table for all languages, learned from parallel text."""

from __future__ import annotations

from cosalign.core.embed.embedding import Embedder, TableEmbedder
from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.text.tokens import Tokenizer
from cosalign.formats.store.blobs import Blob, prefixed
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import Stored
from cosalign.model.words.unmapped import UnmappedWords


class LearnedWords(UnmappedWords):
    """A language that was added later has rows of its own, which lie over the shared ones."""

    kind = "learned"
    remembers_pairs = True

    @classmethod
    def of(cls, spec: ModelSpec, tokenizer: Tokenizer, table: LearnedTable) -> LearnedWords:
        return cls(spec, tokenizer, Stored({}, table_blobs("table", table)))

    def _owner(self, lang: str) -> str | None:
        """The language, if it has rows of its own."""
        return lang if self._blobs("added", lang) else None

    def _open(self, owner: str | None) -> LearnedTable:
        shared = self.stored.blobs
        table = LearnedTable(shared["table.keys"].array, shared["table.rows"].array, self.tokenizer.classes)
        if owner is None:
            return table
        added = self._blobs("added", owner)
        return LearnedTable(added["keys"].array, added["rows"].array, self.tokenizer.classes, under=table)

    def table(self, lang: str) -> LearnedTable:
        owner = self._owner(lang)
        return self._on_demand.get(("table", owner), lambda: self._open(owner))

    def embedder(self, lang: str) -> Embedder:
        return self._on_demand.get(("embedder", self._owner(lang)), lambda: TableEmbedder(self.table(lang)))


def table_blobs(prefix: str, table: LearnedTable) -> dict[str, Blob]:
    return prefixed(prefix, {"keys": Blob.of(table.keys), "rows": Blob.of(table.rows)})
