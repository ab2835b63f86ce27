"""Which settings `init` offers, and which of them it leaves commented out."""

import pytest
import yaml

from bisector.plan.starter.switches import offer
from tests.starter.starting import flipped, plan_from, put, toggles


def drafted(name, text):
    put({name: text})
    return toggles(plan_from(name))


def is_live(setting):
    *path, value = setting.split()
    (only,) = offer(path, value, {})
    return not only.withheld


@pytest.mark.parametrize(
    "setting",
    [
        *("--parallel 1", "--draft-topk 1", "-n 1", "--frobs 1", "shards 1", "timeout 0"),
        *("JOBS 1", "OMP_NUM_THREADS 1", "WEB_CONCURRENCY 1", "TP 1", "CUDA_VISIBLE_DEVICES 0"),
        *("--insecure-skip-verify false", "verifySSL true", "tls enabled true", "DEBUG False"),
        *("securityContext readOnlyRootFilesystem true", "server_tokens off", "ALLOW_SIGNUP 0"),
        *("VLLM_NO_USAGE_STATS 1", "DO_NOT_TRACK 1", "telemetry enabled false", "HF_HUB_OFFLINE 1"),
        *("nodaemon true", "master_process on", "restart no", "appendonly no", "fsync on"),
        *("ingress enabled false", "serviceMonitor enabled false"),
        *("NGPU 1", "NCCL_IB_RETRY_CNT 1", "UV_THREADPOOL 1", "REPLICATION 1", "PUID 0"),
        *("NOAUTH 0", "PYTHONHTTPSVERIFY 1", "GRADIO_SHARE false", "ENABLE_SIGNUP false"),
        *("networkPolicy enabled true", "auth providers ldap opts enabled true", "init true"),
        *("DONOTTRACK 1", "DD_TRACE_ENABLED false", "POSTHOG_DISABLED 1", "tracing enabled false"),
        *("persistence enabled true", "zero_damaged_pages off", "innodb_force_recovery 0"),
        *("access_log off", "proxy_cache off", "expires off", "repl-diskless-load disabled"),
    ],
)
def test_counts_choices_and_risky_switches_are_not_live(setting):
    assert not is_live(setting)


@pytest.mark.parametrize(
    "setting",
    [
        *("USE_CUDA_GRAPHS 1", "SGLANG_OPT_USE_FUSED_HASH_TOPK 1", "FUSED 1", "TRACE 0"),
        *("--enable-cache 1", "query_cache_enabled 1", "caching 1", "--flash-attn on"),
        *("gzip on", "sendfile on", "slow_query_log off", "author_index true", "prefixCache true"),
    ],
)
def test_plain_switches_are_live(setting):
    assert is_live(setting)


def test_bare_flags_that_bear_on_security_or_starting_are_not_live():
    script = "exec server --trust-remote-code --nodaemon -d --enable-metrics --eager\n"
    assert drafted("s.sh", script) == [{"flag": "--eager", "remove": "true"}]


def test_a_setting_that_a_comment_pins_is_not_live():
    script = "# --safe must stay.\nexport A=1 # do not change\nexec server --safe --fast\n"
    assert drafted("s.sh", script) == [{"flag": "--fast", "remove": "true"}]


def test_a_key_that_is_repeated_is_offered_in_each_place():
    put({"values.yaml": "front:\n  warm: true\nback:\n  warm: 'true'\n"})
    assert list(plan_from("values.yaml")["toggles"]) == ["front_warm", "back_warm"]
    assert yaml.safe_load(flipped("values.yaml")) == {
        "front": {"warm": False},
        "back": {"warm": "false"},
    }


def test_a_pods_variables_and_flags_are_offered():
    pod = (
        "containers:\n- name: a\n  args: [--size, '4', --lazy]\n  env:\n"
        "  - {name: FAST, value: '1'}\n  - {name: TRACE, value: '0'}\n"
    )
    assert len(drafted("pod.yaml", pod)) == 3
    (container,) = yaml.safe_load(flipped("pod.yaml"))["containers"]
    assert container["args"] == ["--size", "4"]
    assert [each["value"] for each in container["env"]] == ["0", "1"]


def test_the_flags_of_a_compose_command_are_offered():
    drafted("compose.yaml", "services:\n  a:\n    command: >\n      --size 4\n      --lazy\n")
    command = yaml.safe_load(flipped("compose.yaml"))["services"]["a"]["command"]
    assert command.split() == ["--size", "4"]


def test_jvm_switches_are_offered():
    drafted("jvm.options", "-Xms1g\n-XX:+UseG1GC\n-Dcache.direct=true\n")
    assert flipped("jvm.options") == "-Xms1g\n-XX:-UseG1GC\n-Dcache.direct=false\n"


def test_the_keys_of_a_flags_json_are_offered():
    assert drafted("s.sh", """exec server --graphs '{"fuse": true, "n": 1}'\n""") == [
        {"flag": "--graphs", "key": "fuse", "to": "false"}
    ]
    assert '{"fuse": false, "n": 1}' in flipped("s.sh")


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        (  # a flag whose value is a variable is not bare
            'if [ "$BIG" ]; then N=9; X=(--cap 9 --mix); else N=2; X=(--cap 2); fi\n'
            'exec server --size "$N" "${X[@]}"\n',
            ["--mix"],
        ),
        (  # a value that only a branch sets is not as found
            'if [ "$V" ]; then export TRACE=1; fi\nexec server --size 2\n',
            [],
        ),
        (  # a command that is also logged
            'source lib.sh\nC=(python3 -m shop --size 2 --lazy)\nrecord log "${C[@]}"\n'
            '"${C[@]}" >out 2>&1 &\nwait\n',
            ["--lazy"],
        ),
        (  # a benchmark with more flags is not the server
            "shop --lazy &\npython3 bench.py --a --b\nwait\n",
            ["--lazy"],
        ),
        (  # a wrapper's own flags are not the server's
            'C=(server --lazy)\nif [ "$ONE" ]; then "${C[@]}"\n'
            'else mpirun -n 1 --oversubscribe "${C[@]}"; fi\n',
            ["--lazy"],
        ),
    ],
)
def test_only_the_servers_own_sure_switches_are_live(script, flags):
    assert drafted("s.sh", script) == [{"flag": flag, "remove": "true"} for flag in flags]


def test_a_variable_that_nothing_gets_is_not_live():
    script = "IDLE=1\nEAGER=1\nexec server --mode $EAGER\n"
    assert [each["env"] for each in drafted("s.sh", script) if "env" in each] == ["EAGER"]
