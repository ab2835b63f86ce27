"""The values between as found and `to`."""

import pytest

from bisector.editing.document import EditError
from bisector.toggles.key import KeyChange
from bisector.toggles.ladder import ladder
from bisector.toggles.toggle import Setting, Toggle


def steps(found, to):
    toggle = Toggle("a", (KeyChange(None, "a.conf", "size", to),), None, by="2")
    return ladder(toggle, Setting("size", found, to))


def test_steps_keep_the_quotes_or_the_unit():
    assert steps('"4"', "0") == ('"4"', '"2"', "0")
    assert steps("'4MB'", "8MB") == ("'4MB'", "6MB", "8MB")


@pytest.mark.parametrize("found", ["${N:-8}", "unset, or 8 in a branch", "8 in a branch"])
def test_a_number_among_other_text_is_no_start(found):
    with pytest.raises(EditError, match="Give `from`"):
        steps(found, "0")
