import os

import pytest

from bisector.journal.redaction import Redactor
from bisector.remote.keeper.excerpts import end_of, start_of
from tests.support.machine import git
from tests.support.toy import CONF, key

FROM_ENV, IN_FILE, FROM_SET = "env-s3cret'\"x", "file-s3cret-value", "set-s3cret-value"


@pytest.mark.quick
@pytest.mark.one_python
def test_no_secret_reaches_the_folder_its_history_or_the_terminal(toy):
    toy.conf.write_bytes(CONF.replace(b"cache on\n", f"cache on\napi_key {IN_FILE}\n".encode()))
    toy.plan["vars"] = {"db_password": "unset"}
    tell = "echo ${{ env.PLAIN }} ${{ db_password }}; tail -n 4 server.conf | cut -d' ' -f2"
    toy.plan["checks"]["tells"] = {"run": tell, "expect": {"lacks": "s3cret"}}
    toy.plan["audits"] = ["tells"]
    toy.plan["repro"]["run"] = f"{tell}; {toy.plan['repro']['run']}"
    options = {"env": {**os.environ, "PLAIN": FROM_ENV}}
    setting = ("--set", f"db_password={FROM_SET}")

    seen = toy.run("--dry-run", *setting, **options).exits(0).said
    seen += toy.run(*setting, **options).exits(0).said
    assert "--set db_password=" in toy.bisect("apply", **options).exits(2).said
    seen += toy.bisect("apply", *setting, **options).exits(0).said
    seen += git(toy.campaign, "log", "--patch")

    assert "${{ env.PLAIN }}" in (toy.campaign / "plan.yaml").read_text()
    assert "[redacted]" in seen
    assert [secret for secret in ("env-s3cret", IN_FILE, FROM_SET) if secret in seen] == []


@pytest.mark.parametrize(
    "line",
    [
        "export HF_TOKEN=hunter2",
        "export HF_TOKEN=${HF_TOKEN:-hunter2}",
        "python -m server --api-key hunter2 --port 1",
        "--api-key=hunter2",
        '{"api_key": "hunter2 and more"}',
        "ServerArgs(api_key='hunter2', port=1)",
        "+requirepass hunter2",
        "Authorization: Bearer hunter2",
        "postgres://app:hunter2@db.example/shop",
        "http://llm.example/v1?token=hunter2&x=1",
        "user app on >hunter2 ~* &* +@all",
        'ACL SETUSER app on ">hunter2" +get',
        " sentinel auth-pass primary hunter2",
        "sentinel sentinel-pass hunter2",
        "-    stats auth admin:hunter2",
        "  user ops insecure-password hunter2 groups admins",
        "  user ops password hunter2 groups admins",
        "curl -u ops:hunter2 http://llm.example/",
        '{"api_key": "hunter2 and mo...',
        "postgres://app:hunter2...",
        "redis-cli -p 7000 -a hunter2 ping",
        "mysql -u app -phunter2 shop",
        "curl -s --user ops:hunter2 http://llm.example/",
        "requirepass hunter2 # for now",
        "CONFIG SET requirepass hunter2",
        "['serve', '--api-key', 'hunter2']",
        'proxy_set_header Authorization "Basic hunter2";',
        "Authorization: Token hunter2",
    ],
)
def test_a_value_with_a_secrets_name_is_hidden(line):
    assert "hunter2" not in Redactor()(line)


@pytest.mark.parametrize(
    "line",
    [
        "Decode batch, #running-req: 19, #token: 4096, token usage: 0.12",
        "--max-total-tokens 4096",
        "limit: {file: redis.conf, key: maxmemory, to: 0}",
        "export SGLANG_DSV4_BF16_INDEX_K=1",
        "Authorization: Bearer ${{ env.API_KEY }}",
        "proxy_pass http://app.example;",
        "export SGLANG_DSV4_BF16_INDEX_KEY=1",
        "INDEX_KEY=bf16 USE_AUTH=true",
        "id -u user name >/dev/null",
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert Redactor()(line) == line


LONG = "".join(f"{n:03x}Zq" for n in range(120))


@pytest.mark.parametrize("secret", [LONG, "correct horse battery staple " * 9, "eyJ.a.b..c" * 30])
@pytest.mark.parametrize("length", range(8, 30))
def test_no_piece_of_a_secret_is_left_by_a_cut(secret, length):
    redact = Redactor([secret])

    assert redact(start_of(f"got {secret}", length)) == "got [redacted]..."
    assert redact(end_of(f"{secret} end", length)) == "...[redacted] end"


def test_a_long_secret_does_not_show_where_output_is_shortened(toy):
    tell = "printf 'refused %s' ${{ env.LONG }}"
    toy.plan["checks"] |= {
        "fails": {"run": f"{tell}; exit 1"},
        "differs": {"run": tell, "expect": {"equals": "fine"}},
        "has": {"run": f"{tell}; {tell}", "expect": {"lacks": "Zqrefused"}},
        "floods": {"run": f"{tell}; head -c 65300 /dev/zero | tr '\\0' x"},
    }
    toy.plan["audits"] = ["fails", "differs", "has", "floods"]
    toy.plan["repro"]["run"] = f"{tell}; exit 127"
    toy.plan["gates"]["notify"] = f"{tell} >&2; exit 1"
    seen = toy.run(env={**os.environ, "LONG": LONG}).exits(3).said
    files = [f for f in toy.campaign.rglob("*") if f.is_file() and ".git" not in f.parts]
    seen += "".join(file.read_text() for file in files)

    assert "refused [redacted]..." in seen
    assert [LONG[at : at + 10] for at in range(0, 590, 5) if LONG[at : at + 10] in seen] == []


def test_no_name_of_a_toggle_switches_redaction_off(toy):
    names = ("files", "flips", "wager", "findings", "detail")
    lines = (f"banner{n} --api-key=hunter2-of-{name}\n" for n, name in enumerate(names))
    toy.conf.write_bytes(CONF + "".join(lines).encode())
    toy.plan["toggles"] = {name: key(f"banner{n}", "none") for n, name in enumerate(names)}

    seen = toy.run("--dry-run").exits(0).said + toy.run("--allow", "read_only").said
    seen += (toy.campaign / "journal.jsonl").read_text()

    assert "--api-key=[redacted]" in seen
    assert "hunter2" not in seen


def test_a_diff_leaves_out_a_neighbouring_line_that_may_hold_a_secret(toy):
    assert "workers 4" in toy.run("--dry-run").exits(0).said
    toy.conf.write_bytes(CONF.replace(b"workers", b"login ops hunter2 now\nworkers"))

    assert "hunter2" not in toy.run("--dry-run").exits(0).said
