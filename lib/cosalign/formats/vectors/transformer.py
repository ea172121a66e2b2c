"""A Hugging Face encoder's token states as word vectors. Only this module imports torch."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cosalign.core.embed.embedding import TokenVectors
from cosalign.core.runtime.arrays import Array, Strings, offsets_of
from cosalign.core.runtime.threads import ForkSafeLock
from cosalign.core.text.tokens import Tokens
from cosalign.errors import InputError, missing_extra
from cosalign.formats.store.blobs import Blob
from cosalign.formats.store.scratch import scratch_file

_BATCH_TOKENS = 2048
_SUFFIXES = (".json", ".safetensors", ".txt", ".model")


def _libraries() -> tuple[Any, Any]:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    try:
        import torch
        import transformers
    except ImportError:
        raise missing_extra("A transformer", "transformers") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return torch, transformers


def _unusable(name: str, error: Exception) -> InputError:
    return InputError(f"{name}: cannot be loaded as a transformer: {str(error).strip().splitlines()[0]}")


def pin(name: str, layer: int | None) -> tuple[dict[str, Any], dict[str, Blob]]:
    """What a model keeps in order to find the same weights again: a hub's revision, or a folder's own files."""
    _, transformers = _libraries()
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        if os.path.isdir(name):
            files = [file for file in sorted(Path(name).iterdir()) if file.suffix in _SUFFIXES and file.stat().st_size]
            blobs = {file.name: Blob.of(np.memmap(file, np.uint8, "r")) for file in files}
            revision = None
        else:
            blobs = {}
            revision = Path(transformers.utils.cached_file(name, "config.json")).parent.name
    except (OSError, ValueError) as error:
        raise _unusable(name, error) from None
    layers = int(config.num_hidden_layers)
    if layer is not None and not -layers - 1 <= layer <= layers:
        raise InputError(f"--layer {layer}: {name} has the layers 0 (its embeddings) to {layers}")
    chosen = layers if layer is None else layer % (layers + 1)
    label = Path(name).resolve().name if blobs else name
    return {"name": label, "revision": revision, "layer": chosen, "width": int(config.hidden_size)}, blobs


def _byte_ends(texts: Sequence[str], cut: Mapping[str, Any]) -> Array:
    """Where each piece ends, in the bytes of all the texts end to end."""
    ends = [np.zeros(0, np.int64)]
    before = 0
    for text, spans_of_pieces in zip(texts, cut.get("offset_mapping", ()), strict=True):
        data = np.frombuffer(text.encode(), np.uint8)
        character_starts = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
        ends.append(before + character_starts[np.array([end for _, end in spans_of_pieces], np.int64)])
        before += len(data)
    return np.concatenate(ends)


class TransformerEmbedder:
    def __init__(self, pinned: Mapping[str, Any], files: Mapping[str, Array]) -> None:
        self._torch, transformers = _libraries()
        self.width = int(pinned["width"])
        self._layer = int(pinned["layer"])
        name = pinned["name"]
        if files:
            name = scratch_file().uri
            os.mkdir(name)
            for file, content in files.items():
                content.tofile(os.path.join(name, os.path.basename(file)))
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=pinned["revision"])
            network = transformers.AutoModel.from_pretrained(name, revision=pinned["revision"], use_safetensors=True)
        except (OSError, ValueError) as error:
            raise _unusable(pinned["name"], error) from None
        # Layers above the chosen one need not run, where cutting them off leaves that one's output as it is.
        if network.config.model_type in ("bert", "roberta", "xlm-roberta"):
            network.encoder.layer = network.encoder.layer[: max(1, self._layer)]
        self._device = "cuda" if self._torch.cuda.is_available() else "cpu"
        self._network = network.float().eval().to(self._device)
        marked = self._tokenizer("a", return_special_tokens_mask=True)
        plain = np.flatnonzero(np.array(marked["special_tokens_mask"]) == 0)
        self._before = marked["input_ids"][: plain[0]]
        self._after = marked["input_ids"][plain[-1] + 1 :]
        # RoBERTa's positions start at two.
        limit = min(self._tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", 514) - 2)
        self._window = limit - len(self._before) - len(self._after)
        self._lock = ForkSafeLock()

    def _batches(self, windows: list[list[int]]) -> Iterator[list[int]]:
        """Longest first, so that little is padding."""
        order = sorted(range(len(windows)), key=lambda i: -len(windows[i]))
        start = 0
        while start < len(order):
            size = max(1, _BATCH_TOKENS // (len(windows[order[start]]) + 2))
            yield order[start : start + size]
            start += size

    def embed(self, texts: Strings, tokens: Tokens) -> TokenVectors:
        """A text beyond the encoder's limit is cut into windows, whose states are joined."""
        torch = self._torch
        listed = [text or "" for text in texts.to_pylist()]
        with self._lock, torch.inference_mode():
            cut = self._tokenizer(listed, add_special_tokens=False, return_offsets_mapping=True) if listed else {}
            ids = cut.get("input_ids", [])
            windows = [pieces[at : at + self._window] for pieces in ids for at in range(0, len(pieces), self._window)]
            starts = 1 + offsets_of(np.array([len(window) for window in windows], np.int64))
            vectors = np.zeros((starts[-1], self.width), np.float32)
            for batch in self._batches(windows):
                rows = [[*self._before, *windows[i], *self._after] for i in batch]
                mask = np.arange(len(rows[0])) < np.array([len(row) for row in rows])[:, None]
                padded = np.full(mask.shape, self._tokenizer.pad_token_id or 0)
                padded[mask] = np.concatenate(rows)
                given = {"input_ids": torch.from_numpy(padded), "attention_mask": torch.from_numpy(mask).long()}
                output = self._network(**{k: v.to(self._device) for k, v in given.items()}, output_hidden_states=True)
                for i, states in zip(batch, output.hidden_states[self._layer].float().cpu().numpy(), strict=True):
                    vectors[starts[i] : starts[i + 1]] = states[len(self._before) :][: len(windows[i])]
        offsets = offsets_of(np.array([len(pieces) for pieces in ids], np.int64))
        return TokenVectors(vectors, np.arange(1, len(vectors), dtype=np.int32), offsets, ends=_byte_ends(listed, cut))
