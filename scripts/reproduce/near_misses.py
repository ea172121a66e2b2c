"""Wrong pairs of the kinds that crawls have, made from right ones. They only help to train the scorer's network."""

from __future__ import annotations

import itertools
import random
import re

Pair = tuple[str, str]
_CLAUSE_END = re.compile(r"[,;:，；、] ?| (?=(?:and|but|which|who|that|because|after|when|while|with|in|on|for) )")
_NEGATABLE = re.compile(
    r"\b(is|are|was|were|will|can|could|should|would|has|have|had|does|do|did) (?!not\b|no\b|never\b)"
)


class Damage:
    """Each method spoils one text, or returns None if it cannot. `others` are texts in the same language."""

    def __init__(self, others: list[str], rng: random.Random) -> None:
        self.others = others
        self.rng = rng
        self.is_spaced = sum(text.count(" ") for text in others) * 12 > sum(map(len, others))
        words = [word for text in others for word in re.findall(r"\w+", text)[1:]]
        self.names = [word for word in words if word.istitle() and len(word) > 3]

    def _pieces(self, text: str) -> list[str]:
        return text.split(" ") if self.is_spaced else re.findall(r"\w{1,2}|.", text)

    def _joined(self, pieces: list[str]) -> str:
        return (" " if self.is_spaced else "").join(pieces)

    def _stretch(self, size: int) -> list[str]:
        pieces = self._pieces(self.rng.choice(self.others).rstrip(".。!?"))
        start = self.rng.randrange(max(1, len(pieces) - size))
        return pieces[start : start + size]

    def cut(self, text: str) -> str | None:
        pieces = self._pieces(text)
        size = round(len(pieces) * self.rng.uniform(0.3, 0.65))
        if len(pieces) < 6:
            return None
        if self.rng.random() < 0.25:
            kept = self._joined(pieces[-size:])
            return kept[0].upper() + kept[1:] if kept else None
        return self._joined(pieces[:size]).rstrip(",") + (
            text[-1] if self.rng.random() < 0.6 and not text[-1].isalnum() else ""
        )

    def clause_dropped(self, text: str) -> str | None:
        bounds = [0, *(match.start() for match in _CLAUSE_END.finditer(text)), len(text.rstrip(".。!?"))]
        clauses = [
            (a, b) for a, b in itertools.combinations(bounds, 2) if 0.2 < (b - a) / len(text) < 0.55 and b - a > 12
        ]
        if not clauses:
            return None
        start, stop = self.rng.choice(clauses)
        rest = (text[:start] + text[stop:]).lstrip(" ,;:，；、")
        return rest[0].upper() + rest[1:] if rest else None

    def extended(self, text: str) -> str | None:
        other = self.rng.choice(self.others)
        if not len(text) / 2.5 < len(other) < 2 * len(text):
            return None
        return f"{text} {other}" if self.rng.random() < 0.5 else f"{other} {text}"

    def phrase_replaced(self, text: str) -> str | None:
        pieces = self._pieces(text)
        if len(pieces) < 5:
            return None
        size = max(2, round(len(pieces) * self.rng.uniform(0.3, 0.7)))
        start = self.rng.randrange(len(pieces) - size + 1)
        ending = text[-1] if start + size == len(pieces) and not text[-1].isalnum() else ""
        replaced = self._joined([*pieces[:start], *self._stretch(size), *pieces[start + size :]]) + ending
        return replaced[0].upper() + replaced[1:] if replaced else None

    def name_replaced(self, text: str, partner: str) -> str | None:
        """A name that both sides have."""
        shared = [
            word for word in re.findall(r"\w+", text)[1:] if word.istitle() and len(word) > 2 and word[:4] in partner
        ]
        return text.replace(self.rng.choice(shared), self.rng.choice(self.names)) if shared and self.names else None

    def number_replaced(self, text: str, partner: str) -> str | None:
        shared = [match for match in re.finditer(r"\d+", text) if match[0] in partner]
        if not shared:
            return None
        match = self.rng.choice(shared)
        number = int(match[0]) + self.rng.randint(1, 9) if self.rng.random() < 0.7 else int(match[0] + "0") + 1
        return f"{text[: match.start()]}{number}{text[match.end() :]}"


def negation_turned(english: str) -> str | None:
    if re.search(r"\b(no|never|nothing|none|nobody|cannot|without)\b", english):
        return None
    if len(re.findall(r" not\b|n['’]t\b", english)) == 1:
        return re.sub(r" not\b|n['’]t\b", "", english.replace("won't", "will not").replace("can't", "can not"))
    turned, count = _NEGATABLE.subn(r"\1 not ", english, count=1)
    return turned if count and not re.search(r" not\b|n['’]t\b", english) else None


def near_misses(pairs: list[Pair], similar: list[int], seed: int = 0) -> dict[str, list[Pair]]:
    """By kind. The right sides are English; `similar[i]` is a pair on the same subject as pair `i`."""
    rng = random.Random(seed)
    damages = [Damage([pair[side] for pair in pairs], rng) for side in range(2)]
    made: dict[str, list[Pair]] = {}
    for number, pair in enumerate(pairs):
        side = rng.randrange(2)
        damage = damages[side]
        text = pair[side]
        spoiled = {
            "random partner": rng.choice(damage.others),
            "similar partner": pairs[similar[number]][side],
            "next sentence": pairs[number - 1][side],
            "cut": damage.cut(text),
            "cut in half": " ".join(text.split()[: len(text.split()) // 2]),
            "clause dropped": damage.clause_dropped(text),
            "extended": damage.extended(text),
            "phrase replaced": damage.phrase_replaced(text),
            "name replaced": damage.name_replaced(text, pair[1 - side]),
            "number replaced": damage.number_replaced(text, pair[1 - side]),
            "copied": pair[1 - side] if len(text) > 30 else None,
        }
        for kind, wrong in spoiled.items():
            if wrong and wrong != text:
                made.setdefault(kind, []).append((wrong, pair[1]) if side == 0 else (pair[0], wrong))
        if len(pair[1]) < 120 and (turned := negation_turned(pair[1])):
            made.setdefault("negation turned", []).append((pair[0], turned))
    return made
