import pytest

from tests.llama.hunt import edited_sections


@pytest.mark.slow
def test_the_shipped_plan_is_what_init_drafts(tmp_path):
    assert edited_sections(tmp_path) == []
