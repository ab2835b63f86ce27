"""The flagship on the production example: the lab as three units, over SSH, with sudo."""

import shutil
from pathlib import Path

import pytest

import bisector.lab
from tests.support.machine import git
from tests.support.waiting import eventually


def deploy(box, plans):
    home = box.root / "srv/llm"
    shutil.copytree(plans.folder / "lab", home)
    (home / "source").rename(home / "sglang")
    git(home / "sglang", "init")
    git(home / "sglang", "add", ".")
    git(home / "sglang", "commit", "-m", "upstream")
    (home / "sglang/notes.txt").write_text("uncommitted work")
    box.sh("python3 -m venv --without-pip /srv/llm/venv")
    packages = next(home.glob("venv/lib/*/site-packages"))
    shutil.copytree(Path(bisector.lab.__file__).parent, packages / "bisector/lab")
    for name in ("prefill", "decode", "router"):
        box.add_unit(
            f"sglang-dsv4-{name}",
            "WorkingDirectory=/srv/llm\nEnvironment=PYTHON=/srv/llm/venv/bin/python\n"
            f"ExecStart=bash serve_{name}.sh\nRestart=always",
        )
    return home


def resolved(box):
    fetch = (
        "import urllib.request as u; print(u.urlopen('http://127.0.0.1:30002/server_info').read())"
    )
    return box.sh(f'python3 -c "{fetch}"', check=False)


@pytest.mark.long
def test_the_flagship_gives_the_same_fix_on_production(box, plans):
    plans.drop_the_flagships_trigger()
    home = deploy(box, plans)
    site = (plans.folder / "sites/production.example.yaml").read_text()
    for old, new in {
        "ssh: ops@gpu1.example": f"ssh: box, ssh_config: {box.host('ops')['ssh_config']}",
        "benchmark: sglang.": "benchmark: bisector.lab.sglang.",
        'from: "22:00", to: "06:00"': 'from: "00:00", to: "00:00"',
        "restart_takes: 80s": "restart_takes: 1s",
    }.items():
        assert old in site
        site = site.replace(old, new)
    (plans.home / "production.yaml").write_text(site)
    script, before = (home / "serve_decode.sh").read_bytes(), eventually(lambda: resolved(box))

    ran = plans.run("dsv4_corruption", "--site", "production.yaml", "--goal", "fix", ports=())

    result = ran.exits(0).result
    assert (result["fix"], result["restored"]) == (["multi_stream"], True)
    assert result["hypotheses"]["H6"] == "refuted"
    assert "unknown" not in {audit["status"] for audit in result["audits"].values()}
    assert ((home / "serve_decode.sh").read_bytes(), resolved(box)) == (script, before)
    saved = git(home / "sglang", "show", "refs/bisect-checkpoints/dsv4-corruption:notes.txt")
    assert saved == "uncommitted work"

    plans.bisect("apply").exits(0)
    invocation = box.sh("systemctl show --value -p InvocationID sglang-dsv4-decode").strip()
    assert "MULTI_STREAM_OVERLAP=0" in box.sh(f"journalctl _SYSTEMD_INVOCATION_ID={invocation}")
    assert resolved(box)
    plans.bisect("rollback").exits(0)
    assert ((home / "serve_decode.sh").read_bytes(), resolved(box)) == (script, before)
