"""Small changes to valid samples: to their structure, their text and their bytes."""

import json
import re
from copy import deepcopy

TEXTS = (
    *("", " ", "\n", "\r", "\t", "\0", "\x1b[2J", "\x85", "\u2028", "\ufeff", "\ud800", "\U0001f600"),
    *("é", "e\u0301", "İ", "²", "٣"),
    *("{", "}", "{}", "{topic}", "{a.b}", "[", "]", "[]", '"', "'", "\\", ",", ";", "|", ":", "#", "%s", "@", "a@1", "a/b"),
    *("/", ".", "..", "../x", "/workspace", "a/../b", "C:\\x", "~"),
    *("*", "(", "(?i", "(?P<a>", "a{2,1}", r"\1", "(a*)*b", "[[:x:]]"),
    *("null", "true", "no", "1.10", "-1", "0x1f", "1e999", "NaN", ".inf", "1_0"),
    *("9" * 30, "9" * 5000, "x" * 300, "x" * 70_000),
    *("2025-13-45", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2200-12-31T23:59:59Z"),
    *("<think>", "</think>", "```", "```json\n", "#/$defs/a", "#", "urn:a"),
)  # fmt: skip
NUMBERS = (0, 1, -1, 2, 0.5, -0.0, 1e-320, 1e308, 255, 2**31 - 1, 2**31, 2**63, 10**30, 10**400)
# Written in place of a marker, since no library would write them.
RAW = ("1e999", "-1e999", "NaN", "Infinity", "9" * 5000)
RAW += tuple(
    opening * depth + "1" + closing * depth
    for depth in (45, 150, 300, 700, 5000)
    for opening, closing in (("[", "]"), ('{"a": ', "}"))
)
_MARKER = re.compile(r"""["']?RAW_([0-9]{1,2})_["']?""")


def places(value):
    """Each container in `value` with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutated(chance, sample, words=()):
    """`words` are keys and values that mean something, besides those in the sample."""
    top = [deepcopy(sample)]
    for _ in range(chance.choice((1, 1, 1, 2, 2, 4))):
        found = list(places(top))
        (holder, key), (other, other_key) = chance.choice(found), chance.choice(found)
        word = chance.choice([*words, *(name for _, name in found if isinstance(name, str)), "a"])
        value, borrowed = holder[key], deepcopy(other[other_key])
        match chance.randrange(11):
            case 0 if holder is not top:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[chance.choice([word, word, chance.choice(TEXTS)])] = holder.pop(key)
            case 2 if isinstance(holder, dict):
                holder[word] = chance.choice([borrowed, _odd_value(chance)])
            case 2 if holder is not top:
                holder.insert(key, deepcopy(value))
            case 3:
                holder[key] = borrowed
            case 4:
                holder[key] = chance.choice([[value], {word: value}, word])
            case 5 | 6 | 7 if isinstance(value, str):
                holder[key] = mutated_text(chance, value, words)
            case _:
                holder[key] = _odd_value(chance)
    return top[0]


def _odd_value(chance):
    kinds = (
        TEXTS,
        NUMBERS,
        (None, True, False, [], {}, [None], [[]], [{}]),
        [f"RAW_{n}_" for n in range(len(RAW))],
    )
    return deepcopy(chance.choice(chance.choice(kinds)))


def with_raw_values(text):
    return _MARKER.sub(lambda match: RAW[int(match[1]) % len(RAW)], text)


def as_json(value):
    return with_raw_values(json.dumps(value))


def mutated_text(chance, text, words=()):
    start = chance.randint(0, len(text))
    end = min(start + chance.choice((0, 0, 1, 3, 20, len(text))), len(text))
    piece = chance.choice([chance.choice(TEXTS), chance.choice(words or TEXTS), "", text[start:end] * 3])
    return text[:start] + piece + text[end:]


def mutated_bytes(chance, content):
    start, size = chance.randrange(len(content) or 1), chance.choice((1, 1, 2, 4))
    piece = chance.choice([chance.randbytes(size), b"\xff" * size, b"\0" * size, b""])
    return content[:start] + piece + (content[start + size :] if chance.random() < 0.95 else b"")


def as_file(chance, text):
    """Mostly UTF-8; sometimes another encoding, or damaged."""
    encoding = chance.choice(["utf-8"] * 16 + ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
    content = text.encode(encoding, "replace" if encoding == "cp1252" else "surrogatepass")
    return mutated_bytes(chance, content) if chance.random() < 0.05 else content


def as_typed(text):
    """What a form or a file can bring: a lone surrogate cannot be sent."""
    return text.encode(errors="replace").decode()
