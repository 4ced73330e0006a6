"""Ways to spoil a sample: a value in the wrong place, or bytes that are not what was written."""

import copy
import gzip
import json

ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 2**53, 2**64, 10**30, 1e308, -1e-308, float("nan"), float("inf")),
    *("", " ", "0", "\0", "\ud800", "😀", "__REDACTED__", "a" * 300, "word 12 " * 40_000, "{", '{"a": [1,'),
    *("password: ab@example.org", "2026-13-45T99:00:00Z", "9" * 5000, "[" * 5000),
    *([], {}, [[]], [None], {"": {}}, [0] * 20_000, json.loads("[" * 240 + "]" * 240)),
]
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:;\n\r\\\t-*&!#\0\xff\x80'),
    *(b"\xef\xbb\xbf", b"\\ud800", b"NaN", b"1e999", b"[" * 3000, b'{"a":' * 3000, b"\xff" * 9 + b"\x7f"),
]


def _slots(value, depth=0):
    if isinstance(value, dict | list) and depth < 30:
        for key in value if isinstance(value, dict) else range(min(len(value), 50)):
            yield value, key
            yield from _slots(value[key], depth + 1)


def misplace(sample, random):
    sample = copy.deepcopy(sample)
    for _ in range(random.randint(0, 3)):
        if not (slots := list(_slots(sample))):
            break
        (holder, key), (other, other_key) = random.choice(slots), random.choice(slots)
        match random.randrange(6):
            case 0:
                del holder[key]
            case 1:
                holder[key] = json.loads(json.dumps(other[other_key]))
            case 2:
                holder[key] = json.dumps(holder[key])
            case 3 if isinstance(holder[key], str) and holder[key].startswith(("{", "[")):
                holder[key] = corrupt(holder[key].encode(errors="replace"), random).decode(errors="replace")
            case _:
                holder[key] = json.loads(json.dumps(random.choice(ODD_VALUES)))
    return sample


def corrupt(content, random):
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(content))
        end = start + random.choice([0, 1, 30, len(content)])
        piece = random.choice(
            [random.choice(SPLINTERS), random.randbytes(3), content[start : start + 40] * 200]
        )
        content = content[:start] + piece + content[end:]
    return content


def as_saved(text, random, packed=False):
    """Mostly whole and in UTF-8, so that the damage to its values is reached."""
    content = text.encode(
        random.choice(["utf-8"] * 7 + ["utf-8-sig", "utf-16", "cp1252"]), "backslashreplace"
    )
    if packed and random.random() < 0.1:
        content = gzip.compress(content, mtime=0)
    return corrupt(content, random) if random.random() < 0.3 else content
