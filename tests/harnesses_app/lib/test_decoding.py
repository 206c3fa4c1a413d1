import codecs
import random

import pytest

from harnesses_app.lib.decoding import Decoded, decode_text

MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
}
DECLARATIONS = ['<?xml version="1.0" encoding="koi8-r"?>', '<meta charset="shift_jis">']


@pytest.mark.parametrize("raw", [b"", *MARKS.values()])
def test_a_file_with_no_text_is_empty_and_logs_nothing(raw, caplog):
    assert decode_text(raw) == Decoded("")
    assert not caplog.records


@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_an_encoding_that_the_text_declares_is_ignored(declaration):
    text = f"{declaration} café"
    assert decode_text(text.encode()) == Decoded(text)
    assert decode_text(text.encode("cp1252") + b"\x81") == Decoded(text + "\x81", is_guess=True)


@pytest.mark.parametrize("undefined", b"\x81\x8d\x8f\x90\x9d")
def test_a_byte_that_windows_1252_lacks_leaves_quotes_and_signs_as_they_are(undefined):
    text = "“café” \u2018œuf\u2019 — 5 €… ™"
    decoded = decode_text(text.encode("cp1252") + bytes([undefined]) + b"\x1a")
    assert (decoded.text[:-1], decoded.is_guess) == (text, True)


@pytest.mark.parametrize(
    "raw",
    [
        codecs.BOM_UTF8 + b"caf\xe9",
        codecs.BOM_UTF16_LE + b"odd",
        codecs.BOM_UTF16_BE + b"\xd8\x01ab",
        codecs.BOM_UTF32_LE + b"text",
    ],
)
def test_a_file_that_contradicts_its_mark_is_refused(raw):
    with pytest.raises(ValueError, match="that its byte-order mark names"):
        decode_text(raw)


@pytest.mark.parametrize("raw", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "no mark".encode("utf-16-le")])
def test_a_binary_file_is_refused(raw):
    with pytest.raises(ValueError, match="is not text"):
        decode_text(raw)


def test_a_second_mark_and_a_final_ctrl_z_are_dropped():
    assert decode_text(codecs.BOM_UTF8 * 2 + b"a\r\n\x1a") == Decoded("a\n")


def test_any_text_comes_back_from_every_unicode_encoding_and_line_end():
    chance = random.Random(1)
    pieces = [*"ab :\n\té€”Ł中😀ÿþ", *DECLARATIONS]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=chance.randrange(30)))
        saved = text.replace("\n", chance.choice(["\n", "\r\n", "\r"]))
        assert decode_text(saved.encode()) == Decoded(text)
        for encoding, mark in MARKS.items():
            assert decode_text(mark + saved.encode(encoding)) == Decoded(text)


def test_any_other_bytes_are_read_as_windows_1252_and_marked_as_a_guess():
    chance = random.Random(2)
    defined = [byte for byte in range(32, 256) if byte not in b"\x81\x8d\x8f\x90\x9d"]
    for _ in range(500):
        # No UTF-8 text has a space after 0xE9.
        raw = b"\xe9 " + bytes(chance.choices(defined, k=chance.randrange(200)))
        assert decode_text(raw) == Decoded(raw.decode("cp1252"), is_guess=True)
