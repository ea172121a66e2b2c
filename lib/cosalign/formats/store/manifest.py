"""`_manifest.json`: what a stored folder is, and the signature of what decided its contents."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from cosalign.errors import InputError
from cosalign.formats.store.storage import Location

MANIFEST = "_manifest.json"
INTENT = "_commit.json"
STAGING = "_staging"

FORMAT_VERSIONS = {
    "table": 1,
    "base": 1,
    "model": 3,
    "codes": 3,
    "tagger": 3,
    "tagged": 1,
    "corpus": 2,
    "encoded": 2,
    "scored": 2,
    "filtered": 2,
    "mined": 2,
    "aligned": 1,
    "linked": 1,
    "lexicon": 1,
    "searched": 1,
    "selected": 1,
    "diffed": 1,
}

ARRAY_KINDS = ("table", "base", "model", "codes", "tagger")  # the others hold rows

Manifest = dict[str, Any]


def signature_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def new_manifest(kind: str, **fields: Any) -> Manifest:
    return {"kind": kind, "format_version": FORMAT_VERSIONS[kind], **fields}


def is_manifest(value: Any) -> bool:
    """Other tools write files of this name too."""
    shapes = {"kind": str, "format_version": int, "files": dict}
    return isinstance(value, dict) and all(isinstance(value.get(key), shape) for key, shape in shapes.items())


def is_stored(folder: Location) -> bool:
    return folder.is_folder() and any((folder / name).exists() for name in (MANIFEST, INTENT, STAGING))


def is_unfinished(folder: Location) -> bool:
    return (folder / INTENT).exists() or ((folder / STAGING).exists() and not (folder / MANIFEST).exists())


def read_manifest(folder: Location, *kinds: str, check_files: bool = True) -> Manifest:
    """The manifest of a whole, readable folder of one of these kinds (of any kind, if none is named)."""
    wanted = " or ".join(kinds) or "folder that cosalign wrote"
    if not folder.exists():
        raise InputError(f"{folder}: no such {wanted}")
    if not is_stored(folder):
        raise InputError(f"{folder}: not a {wanted}: it has no {MANIFEST}")
    if is_unfinished(folder):
        raise InputError(f"{folder}: unfinished: its run is still going or was stopped; run that command again")
    manifest: Manifest = (folder / MANIFEST).read_json()
    if not is_manifest(manifest):
        raise InputError(f"{folder / MANIFEST}: damaged, or not written by cosalign")
    kind = manifest["kind"]
    version = manifest["format_version"]
    if kinds and kind not in kinds:
        raise InputError(f"{folder}: not a {wanted}: its kind is {kind!r}")
    if version > FORMAT_VERSIONS.get(kind, 0):
        raise InputError(f"{folder}: {kind} format version {version} is newer than this cosalign reads; upgrade it")
    if check_files:
        present = folder.files()
        for name, size in manifest["files"].items():
            if name not in present:
                raise InputError(f"{folder / name}: missing from this {kind}")
            if present[name] != size:
                raise InputError(f"{folder / name}: cut short or changed: {present[name]:,} bytes, not {size:,}")
    return manifest
