import codecs
import random

import pytest

from shapelsp.syntax.decoding import decode_source
from shapelsp.syntax.errors import SourceError
from shapelsp.syntax.parse import parse
from shapelsp.syntax.source import Source

TEXT = "#!/bin/sh\n# coding: {}\n\fif a:\n\tgröße = 'é' + value"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("encoding", "declared"), [("utf-8", "utf-8"), ("utf-8-sig", "UTF8"), ("latin-1", "latin-1")])
def test_every_way_of_saving_gives_the_same_columns(line_end, encoding, declared):
    text = decode_source(TEXT.format(declared).replace("\n", line_end).encode(encoding))
    source = Source("a.py", text, parse(text))
    assert source.span(source.tree.body[0].body[0].value.right)[1:] == (4, 16, 4, 21)


@pytest.mark.parametrize(
    ("data", "words", "line"),
    [
        *((("x = 1").encode(name), name[:6].upper(), 1) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        (b"a\r\nb = '\xe9'", "0xe9 is not valid UTF-8", 2),
        (b"\n# coding: klingon", "unknown encoding, `klingon`", 2),
        (b"# coding: zlib", "not an encoding for source", 1),
        (codecs.BOM_UTF8 + b"# coding: latin-1", "byte order mark", 1),
    ],
)
def test_a_refusal_names_its_cause(data, words, line):
    with pytest.raises(SourceError, match=words) as caught:
        decode_source(data)
    assert caught.value.line == line


def test_random_bytes_parse_or_are_refused_at_a_real_place():
    pieces = [b"# coding: ", b"cp1252", b"idna", b"utf-7", b"sjis", b"\xff", b"\xef\xbb\xbf", b"\0", "é".encode()]
    pieces += [b"type X = ", b"f'{", b"t'", *(bytes([byte]) for byte in b"\r\n\n\f\t x1=()[]{}'\"\\:")]
    generator = random.Random(0)
    parsed = 0
    for _ in range(3000):
        data = b"".join(generator.choices(pieces, k=generator.randrange(8)))
        try:
            parsed += bool(parse(decode_source(data)))
        except SourceError as error:
            assert 1 <= error.line <= len(data.splitlines()) + 1 and error.column >= 1, data
    assert 100 < parsed < 2900
