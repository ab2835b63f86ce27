import os

import pytest

from bisector.journal.redaction import Redactor
from tests.support.machine import git
from tests.support.toy import CONF

FROM_ENV, IN_FILE, FROM_SET = "env-s3cret'\"x", "file-s3cret-value", "set-s3cret-value"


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
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert Redactor()(line) == line
