import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisector.editing.document import Document, EditError, Splice, overlap, replace_once

BOMS = [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(BOMS), st.binary())
def test_any_bytes_round_trip(bom, data):
    assert Document.decode(bom + data).render([]) == bom + data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_an_edit_keeps_the_encoding_and_line_ends(encoding):
    document = Document.decode("café\r\nthé\r\nend".encode(encoding))
    edited = document.render(replace_once(document, "café\nthé", "é\nè\nê"))
    assert edited == "é\r\nè\r\nê\r\nend".encode(encoding)


def test_text_that_the_encoding_lacks_is_refused():
    document = Document.decode("one\ncafé".encode("latin-1"))
    with pytest.raises(EditError, match="UTF-8") as refusal:
        replace_once(document, "café", "茶")
    assert refusal.value.line == 2


@pytest.mark.parametrize(
    ("find", "message"), [("", "empty"), ("b", "does not occur"), ("aa", "more than once")]
)
def test_find_must_occur_once(find, message):
    with pytest.raises(EditError, match=message):
        replace_once(Document("aaa"), find, "x")


def test_a_leading_line_end_matches_once_and_no_change_is_no_edit():
    assert replace_once(Document("a\r\nb"), "\nb", "\r\nb") == ()


def test_splices_compose():
    cut, second, first = Splice(1, 2, ""), Splice(1, 1, "2"), Splice(1, 1, "1")
    assert not overlap([cut, first], [cut, second, Splice(2, 2, "3")])
    assert Document("abc").render([cut, Splice(2, 2, "3"), second, first, cut]) == b"a213c"


@pytest.mark.parametrize("other", [Splice(1, 1, "x"), Splice(1, 3, ""), Splice(0, 2, "x")])
def test_overlapping_splices_are_refused(other):
    assert overlap([Splice(0, 2, "")], [other])
    with pytest.raises(EditError, match="same text"):
        Document("abc").render([Splice(0, 2, ""), other])
