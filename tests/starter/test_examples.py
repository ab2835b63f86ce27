from pathlib import Path

import pytest

from bisector.model.errors import UsageError
from bisector.model.shipped import shipped
from bisector.plan.load import load_plan
from tests.starter.starting import run


@pytest.mark.parametrize("name", sorted(path.stem for path in shipped("plans").glob("*.yaml")))
def test_an_example_brings_all_that_it_needs(name):
    run("--example", name)
    path = Path("plans", f"{name}.yaml")
    plan = load_plan(path)
    for service in plan.services.values():
        assert any(Path(service.place.dir).iterdir())
    for file in Path("plans").rglob("*"):
        assert (
            file.stat().st_mode & 0o100 == (shipped("plans").parent / file).stat().st_mode & 0o100
        )
        if file.suffix == ".yaml":
            assert (file.parent / file.read_text().splitlines()[0].split("=")[1]).is_file()


def test_edited_files_are_kept():
    run("--example", "dsv4_corruption")
    assert Path("plans/sites/production.example.yaml").is_file()
    for path in ("plans/lab/serve_decode.sh", "plans/dsv4_corruption.yaml"):
        Path(path).write_text("mine")
    assert "Kept your plans/lab/serve_decode.sh" in run("--example", "cuda_graph_96")
    with pytest.raises(UsageError, match="exists already"):
        run("--example", "dsv4_corruption")
    assert Path("plans/lab/serve_decode.sh").read_text() == "mine"
