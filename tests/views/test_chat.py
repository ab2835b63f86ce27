import pytest

from bisector.views.chat import describe_load


@pytest.mark.parametrize(("status", "hinted"), [(404, True), (502, False)])
def test_a_web_page_is_not_shown_and_a_missing_path_gets_a_hint(status, hinted):
    wrong = {"kind": "http_error", "detail": f"HTTP {status}: <!DOCTYPE HTML>\n<html>..."}
    counts = {"failed": 0, "errors": 1, "total": 1, "kinds": {}, "metrics": {}}
    text = describe_load({**counts, "transcripts": [wrong]})
    assert f"HTTP {status}: (a web page)" in text
    assert ("ends in /v1" in text) == hinted
