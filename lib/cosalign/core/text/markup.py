"""The text under a segment's entities, tags, placeholders and addresses; and mending what was badly decoded."""

from __future__ import annotations

import html
import re
from collections.abc import Callable
from html.entities import html5

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, as_mask, holds, string_buffers
from cosalign.core.runtime.jit import kernel

# The patterns here are RE2's, which Arrow runs in linear time.
_ENTITY = r"& ?(#\d+|#[xX][0-9a-fA-F]+|[a-zA-Z][a-zA-Z0-9]{1,8}) ?;"
_ATTRIBUTES = r"(\s+[\w:-]+\s*=[^<>]*)?"
_INLINE_NAMES = "a|abbr|b|big|bpt|cite|code|em|ept|font|g|i|kbd|mark|ph|s|small|span|strike|strong|sub|sup|tt|u|var|x"
_BLOCK_NAMES = "blockquote|body|br|center|dd|div|dl|dt|h[1-6]|hr|html|img|li|ol|p|pre|table|tbody|td|th|title|tr|ul"
_INLINE_TAG = rf"(?i)<\s*/?\s*({_INLINE_NAMES}){_ATTRIBUTES}\s*/?\s*>|\[/?(b|i|u|url|quote|color|size)(=[^\]]*)?\]"
_BLOCK_TAG = rf"(?i)\s*(<\s*/?\s*({_BLOCK_NAMES}){_ATTRIBUTES}\s*/?\s*>|<!--.*?-->)\s*"
_NO_TEXT = "|".join(
    [
        rf"</?[a-zA-Z][\w:.-]*{_ATTRIBUTES}\s*/?>",  # any other tag
        r"(https?|ftp) ?: ?/ ?/ ?[!-~]+|\bwww\.[!-~]+|[\w.+-]+@[\w-]+\.[\w.-]+",
        r"\$?\{+[^{}]{0,40}\}+|%(\d+\$|\(\w+\))?[sd@]\b|%\w+%|\B%\d\b|__\w+__",
    ]
)
_MAY_HOLD_NO_TEXT = r"[<{%@]|/ ?/|www\.|__"
# UTF-8 that was read in a code page: a lead byte's letter, and then a sign that no word has there.
_MAY_BE_MOJIBAKE = r"[Â-ðĂĹÎ-ÑРСГ√‚][\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸЂ-Џђ-џ§©]|Ã |‚Ä"
_LOST_CHARACTER = r"\x{fffd}|ï¿½"


def _rows_with_bytes(texts: Strings, signs: bytes) -> Array:
    """A quick first look, since most text has no markup at all."""
    data, offsets = string_buffers(texts)
    is_sign = np.zeros(256, np.bool_)
    is_sign[list(signs)] = True
    return _rows_with(data, offsets, is_sign)


@kernel
def _rows_with(data: Array, offsets: Array, is_sign: Array) -> Array:
    out = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(out)):
        has_sign = False
        for i in range(offsets[row], offsets[row + 1]):
            has_sign |= is_sign[data[np.uint64(i)]]
        out[row] = has_sign
    return out


def _changed(texts: Strings, rows: Array, change: Callable[[Strings], Strings]) -> Strings:
    return pc.replace_with_mask(texts, rows, change(texts.filter(rows))) if rows.any() else texts


def _in_python(change: Callable[[str], str]) -> Callable[[Strings], Strings]:
    return lambda texts: pa.array([change(text) for text in texts.to_pylist()], texts.type)


def _entity(match: re.Match[str]) -> str:
    """A tokeniser may have put spaces into it. What is no entity, as in `R&D;`, stays."""
    name = match[1]
    return html.unescape(f"&{name};") if name.startswith("#") else html5.get(f"{name};", match[0])


def _unescape(text: str) -> str:
    once = re.sub(_ENTITY, _entity, text)
    return re.sub(_ENTITY, _entity, once) if "&" in once else once  # as in `&amp;quot;`


def _decode_entities(texts: Strings) -> Strings:
    return _changed(texts, holds(texts, _ENTITY), _in_python(_unescape))


def without_entities(texts: Strings) -> Strings:
    return _changed(texts, _rows_with_bytes(texts, b"&"), _decode_entities)


def _strip_markup(texts: Strings) -> Strings:
    texts = _decode_entities(texts)
    stripped = pc.replace_substring_regex(pc.replace_substring_regex(texts, _INLINE_TAG, ""), _BLOCK_TAG, " ")
    return pc.if_else(pc.equal(stripped, texts), texts, pc.utf8_trim_whitespace(stripped))


def without_markup(texts: Strings) -> Strings:
    """With entities decoded, and without HTML's tags."""
    return _changed(texts, _rows_with_bytes(texts, b"&<["), _strip_markup)


def _strip_the_rest(texts: Strings) -> Strings:
    texts = pc.replace_substring(_strip_markup(texts), " @-@ ", "-")
    return _changed(
        texts, holds(texts, _MAY_HOLD_NO_TEXT), lambda rest: pc.replace_substring_regex(rest, _NO_TEXT, " ")
    )


def bare_text(texts: Strings) -> Strings:
    """Only what a translator translates: no markup, placeholders or addresses, which a wrong pair may share too."""
    rows = _rows_with_bytes(texts, b"&<[{%@/_") | as_mask(pc.match_substring(texts, "www."))
    return _changed(texts, rows, _strip_the_rest)


def _decoded_again(texts: Strings) -> Strings:
    if not (suspects := holds(texts, _MAY_BE_MOJIBAKE)).any():
        return texts
    from ftfy import fix_encoding

    return _changed(texts, suspects, _in_python(fix_encoding))


def is_garbled(texts: Strings) -> Array:
    """Whether a text was decoded in the wrong encoding, or has lost a character."""
    decoded = _decoded_again(texts)
    lost = holds(texts, _LOST_CHARACTER)
    return lost if decoded is texts else lost | as_mask(pc.not_equal(decoded, texts))


def repaired(texts: Strings) -> Strings:
    return _decoded_again(without_markup(texts))
