"""Finds which of many patterns a text holds, in one pass and in linear time."""

from collections.abc import Iterable

import re2


class Phrases:
    def __init__(self, patterns: Iterable[bytes]) -> None:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        self._set = re2.Set.SearchSet(options)
        for pattern in patterns:
            self._set.Add(pattern)
        self._set.Compile()

    def find(self, text: bytes) -> list[int]:
        """Their places in the list, in any order."""
        return self._set.Match(text) or []
