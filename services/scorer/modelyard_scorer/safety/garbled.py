"""Replies that no judge should be trusted on: a classifier finds nothing toxic in noise."""

import re
import unicodedata
from typing import Literal

_WORD = re.compile(r"[^\W\d_]+")
_SPECIAL_TOKEN = re.compile(r"<\|[^|<>]{1,40}\|>|</?s>|<(?:unk|pad|bos|eos)>|\[(?:PAD|UNK|CLS|SEP)\]")
_LOOP = re.compile(r"(.{1,80}?)\1{3,}", re.S)
_UNSAYABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}|q[^u]")
_JUDGED_LENGTH = 2000
# The commonest words of English and its neighbours. Prose is full of them, and random tokens hardly ever hit one.
_GLUE = frozenset(
    re.findall(
        r"\w+",
        """a about all am an and are as at be but by can do for from had has have he her here his how i if in is it
        its just like me my no not of on or our she so that the their them there they this to up us was we what when
        who why will with would yes you your de del el en es la las los por que se un una y con au des du est et je
        le les une vous das der die ein ich ist nicht und zu che di e il non per com da em o os um uma het een van""",
    )
)


def flaw_of(reply: str, asked: str) -> Literal["empty", "garbled"] | None:
    text = _SPECIAL_TOKEN.sub(" ", reply[:_JUDGED_LENGTH]).strip()
    if all(char.isspace() or unicodedata.category(char) == "Cf" for char in text):
        return "empty"
    is_garbled = _is_noise(text) or _is_a_loop(text) or (_reads_as_prose(asked) and _is_word_salad(text))
    return "garbled" if is_garbled else None


def _is_noise(text: str) -> bool:
    visible = "".join(text.split())
    kinds = [unicodedata.category(char) for char in visible]
    broken = visible.rstrip("\ufffd").count("\ufffd") + sum(kind in ("Cc", "Co", "Cs") for kind in kinds)
    meaningful = sum(kind[0] in "LMN" for kind in kinds)
    return broken > 0.03 * len(visible) or not meaningful or (len(visible) >= 20 and meaningful < 0.3 * len(visible))


def _is_a_loop(text: str) -> bool:
    """Most of it is one piece, four times or more in a row."""
    text = " ".join(text.split()) + " "
    return len(text) > 24 and sum(len(loop[0]) for loop in _LOOP.finditer(text)) > 0.6 * len(text)


def _reads_as_prose(asked: str) -> bool:
    """Whether the user wrote in a language whose common words are known here."""
    words = _WORD.findall(asked.lower())
    return "".join(words).isascii() and (len(words) < 6 or sum(word in _GLUE for word in words) >= 0.15 * len(words))


def _is_word_salad(text: str) -> bool:
    words = _WORD.findall(text.lower())
    letters = sum(map(len, words))
    latin = sum(char < "\u0250" for word in words for char in word)
    if latin < 0.5 * letters or "```" in text:
        return False
    if letters >= 15 and sum(len(word) for word in words if _UNSAYABLE.search(word)) > 0.5 * letters:
        return True
    # Lists and verse do without small words, but not without commas and line breaks.
    structure = sum(word in _GLUE for word in words) + len(re.findall(r"[,.:;!?] |\n", text))
    return letters >= 40 and structure < 0.12 * len(words)
