"""From a document's text to its paragraphs and sentences."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import sentencex
from selectolax.lexbor import LexborHTMLParser

_BLOCKS = (
    "address, article, aside, blockquote, br, button, caption, dd, div, dt, figcaption, footer, h1, h2, h3, h4, h5, "
    "h6, header, hr, li, main, nav, option, p, pre, section, td, th, title, tr"
)
_BREAK = "\u2029"
_WIDEST_WRAP = 160
_SENTENCE_END = re.compile(r"""[.!?:…。！？：।۔؟]["'”’»«“」』)）\]]*$""")
_NO_SPACE = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_LIST_ITEM = re.compile(r"([-*•#]+|\d{1,2}[.)]) ")


class Paragraph(NamedTuple):
    line: int  # where it starts
    text: str


class Sentence(NamedTuple):
    line: int
    text: str
    ends_paragraph: bool = False


def html_paragraphs(html: str) -> list[Paragraph]:
    tree = LexborHTMLParser(html)
    tree.strip_tags(["script", "style", "noscript", "template", "svg", "rt"])
    for node in tree.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    blocks = (tree.root.text() if tree.root else "").split(_BREAK)
    return [Paragraph(1, _joined(block.split("\n"))) for block in blocks if block.strip()]


def _single_spaced(line: str) -> str:
    """Most lines already are, which is far quicker to see than the pattern."""
    if "  " in line or not line.isprintable():
        line = re.sub(r"[ \t\r\f\v]+", " ", line)
    return line.strip()


def _joined(lines: Sequence[str]) -> str:
    pieces: list[str] = []
    for line in filter(None, map(_single_spaced, lines)):
        if pieces and not (
            _NO_SPACE.match(pieces[-1][-1]) or _NO_SPACE.match(line[0]) or re.search(r"\w-$", pieces[-1][-2:])
        ):
            pieces.append(" ")
        pieces.append(line)
    return "".join(pieces)


def _columns(line: str) -> int:
    return len(line) + len(_NO_SPACE.findall(line))


def _wrap_width(lines: Sequence[str]) -> int | None:
    """If the text is hard-wrapped: then its longest lines are alike, and seldom end a sentence."""
    inner = [line for line, following in pairwise(lines) if line and following]
    widths = sorted(map(_columns, inner))
    if not widths or (width := widths[len(widths) * 9 // 10]) > _WIDEST_WRAP:
        return None
    full = [line for line in inner if _columns(line) > 0.75 * width]
    is_wrapped = (
        width >= 30
        and 2 * len(full) >= len(inner)
        and 2 * sum(not _SENTENCE_END.search(line) for line in full) > len(full)
    )
    return width if is_wrapped else None


def _goes_on(line: str, following: str, width: int | None) -> bool:
    if not line or not following or (_LIST_ITEM.match(following) and _SENTENCE_END.search(line)):
        return False
    if following[0].islower() and not _SENTENCE_END.search(line):
        return True
    next_word = 2 if _NO_SPACE.match(following) else len(following.split()[0])
    return width is not None and _columns(line) + 1 + next_word > 0.8 * width


def text_paragraphs(text: str) -> list[Paragraph]:
    """A line break ends a paragraph, unless the line was only wrapped."""
    lines = [line.strip() for line in text.replace(_BREAK, "\n").split("\n")]
    width = _wrap_width(lines)
    starts = [0, *(n for n in range(1, len(lines)) if not _goes_on(lines[n - 1], lines[n], width)), len(lines)]
    return [Paragraph(start + 1, _joined(lines[start:stop])) for start, stop in pairwise(starts) if lines[start]]


def split_sentences(paragraphs: Iterable[Paragraph], code: str) -> Iterator[Sentence]:
    """`code` is the language's; an unknown one gets the general rules."""
    for paragraph in paragraphs:
        stripped = (text.strip() for text in sentencex.segment(code, paragraph.text))
        texts = [text for text in stripped if text]
        for number, text in enumerate(texts, 1):
            yield Sentence(paragraph.line, text, number == len(texts))


def given_sentences(text: str) -> list[Sentence]:
    """One on each line. A blank line keeps its number, and ends a paragraph."""
    lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
    return [Sentence(n, line, not after.strip()) for n, (line, after) in enumerate(pairwise([*lines, ""]), 1)]
