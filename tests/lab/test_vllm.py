import json
import os
import re
import subprocess
import sys

import pytest

from bisector.lab.chat import CHAT_PATH
from bisector.lab.client import post
from tests.lab.deployment import running_lab

NGRAM = """--speculative-config '{"method": "ngram"}'"""


@pytest.mark.parametrize(
    ("flag", "speed", "mentions"), [("--enforce-eager", 20, 1), ("", 43, 3), (NGRAM, 44, 1)]
)
def test_speed_shows_the_graphs_where_the_log_does_not(tmp_path, flag, speed, mentions):
    with running_lab(tmp_path, services=()) as lab:
        lab.start("vllm", {"--enforce-eager": flag})
        bench = ["-m", "bisector.lab.vllm.bench", "--base-url", lab.url("vllm"), "--model", "m"]
        result = json.loads(subprocess.check_output([sys.executable, *bench], timeout=60))
        assert result["metrics"]["tokens_per_s"] == pytest.approx(speed, rel=0.1)
        assert len(re.findall("(?i)cuda ?graph", lab.log("vllm"))) == mentions
        assert lab.chat(10, server="vllm")["kinds"] == {}


def test_speeds_follow_the_repros_seed(tmp_path):
    def speed(seed):
        lab.start("vllm")
        post(lab.url("vllm") + CHAT_PATH, {"messages": [{"role": "user", "content": "Ready?"}]})
        bench = ["-m", "bisector.lab.vllm.bench", "--base-url", lab.url("vllm"), "--model", "m"]
        env = {**os.environ, "BISECT_SEED": seed}
        return subprocess.check_output([sys.executable, *bench], env=env, timeout=60)

    with running_lab(tmp_path, services=()) as lab:
        assert speed("1") == speed("1") != speed("2")
