"""The words of a text or of a name."""

import re
import string
from functools import lru_cache
from typing import AnyStr

_SEPARATORS = (string.punctuation + string.whitespace).encode()
TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
USERS = frozenset(("user", "human", "customer", "User", "Human", "Customer"))
IRREGULAR = {
    b"sent": b"send",
    b"paid": b"pay",
    b"wrote": b"write",
    b"written": b"write",
    b"built": b"build",
    b"made": b"make",
    b"bought": b"buy",
    b"sold": b"sell",
    b"ran": b"run",
    b"set": b"set",
    b"reset": b"reset",
    b"put": b"put",
    b"payment": b"pay",
    b"pytest": b"test",
    b"copied": b"copy",
}
_SYNONYMS = {
    short: group.split()[0]
    for group in (b"writ sav stor", b"dele remo", b"upda edit chan modi", b"send emai mail", b"book sche")
    for short in group.split()
}


def word_set(words: AnyStr) -> frozenset[AnyStr]:
    return frozenset(words.split())


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """Of a tool or a key, in snake case, camel case or any other."""
    return tuple(word.lower() for word in _NAME_WORD.findall(name))


def stem(word: bytes) -> bytes:
    """The same for `upload` and `uploaded`, `send` and `sent`, `write` and `saved`."""
    short = IRREGULAR.get(word, word).removesuffix(b"ed").removesuffix(b"e")[:4]
    return _SYNONYMS.get(short, short)
