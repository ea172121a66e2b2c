"""LaBSE and MiniLM in their fastest CPU form: ONNX with int8 weights, on batches of like length."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

PEERS = {
    "LaBSE": "sentence-transformers/LaBSE",
    "MiniLM": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
BATCH = 16
MOST_TOKENS = 128


def export(name: str, path: Path) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from sentence_transformers import SentenceTransformer

    class Vectors(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = SentenceTransformer(PEERS[name], device="cpu")

        def forward(self, ids, mask):
            return self.model({"input_ids": ids, "attention_mask": mask})["sentence_embedding"]

    network = Vectors().eval()
    example = network.model.tokenizer(["An example.", "A longer one, to pad to."], padding=True, return_tensors="pt")
    axes = {name: {0: "batch", 1: "tokens"} for name in ("ids", "mask")}
    full = path.with_suffix(".float32")
    inputs = example["input_ids"], example["attention_mask"]
    torch.onnx.export(network, inputs, full, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    quantize_dynamic(full, path, per_channel=True, reduce_range=True, op_types_to_quantize=["MatMul"])
    full.unlink()


class NeuralEncoder:
    def __init__(self, name: str, work: Path, threads: int = 1) -> None:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        self.folder = work / "neural" / name
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "int8.onnx").exists():
            export(name, self.folder / "int8.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(self.folder / "int8.onnx", options)
        self.tokenizer = Tokenizer.from_file(hf_hub_download(PEERS[name], "tokenizer.json"))
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.tokenizer.no_padding()

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors."""
        tokens = [self.tokenizer.encode(text).ids for text in texts]
        order = np.argsort(list(map(len, tokens)))
        vectors = []
        for start in range(0, len(order), BATCH):
            batch = [tokens[row] for row in order[start : start + BATCH]]
            mask = np.arange(len(batch[-1])) < np.array(list(map(len, batch)))[:, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate(batch)
            vectors.append(self.session.run(None, {"ids": ids, "mask": mask.astype(np.int64)})[0])
        joined = np.concatenate(vectors)[np.argsort(order)]
        return joined / np.linalg.norm(joined, axis=1, keepdims=True)

    def remembered(self, texts: Sequence[str]) -> np.ndarray:
        """The same, kept between runs, since a test set takes minutes."""
        file = self.folder / f"{hashlib.sha256(chr(0).join(texts).encode()).hexdigest()[:16]}.npy"
        if not file.exists():
            np.save(file, self.encode(list(texts)))
        return np.load(file)

    def rate(self, texts: Sequence[str], sample: int = 256) -> float:
        """Sentences a second of processor time, on an even sample of them."""
        some = list(texts)[:: max(1, len(texts) // sample)]
        self.encode(some[:2])
        started = time.process_time()
        self.encode(some)
        return len(some) / (time.process_time() - started)
