"""bisect's own cost: starting up, a boot, and a long journal. python -m benchmarks.overhead"""

import json
import shutil
import sys
import tempfile
import time
import zlib
from pathlib import Path
from statistics import median

from benchmarks.large_log import MEASURE
from bisector.model.shipped import shipped
from tests.support.cli import BISECT, bisect, events

# As near to free as a repro can be. It fails 3 attempts in 20 until the cause is flipped.
REPRO = """grep -qx 's17 on' app.conf && n=3 || n=0; echo "{\\"failed\\": $n, \\"total\\": 20}" """


def seconds(*arguments, cwd, before=lambda: None):
    times = []
    for _ in range(5):
        before()
        began = time.perf_counter()
        ran = bisect(*arguments, cwd=cwd)
        times.append(time.perf_counter() - began)
        assert ran.code in (0, 1, 3), ran.said
    return median(times)


def write_plan(folder, toggles, restarts=100):
    (folder / "app.conf").write_text("".join(f"s{n} on\n" for n in range(toggles)))
    plan = {
        "version": 1,
        "allow": "restart",
        "services": {"app": {"commands": {"restart": "true"}, "restart_takes": "80s"}},
        "repro": {"run": REPRO, "takes": "40s"},
        "toggles": {
            f"s{n}": {"file": "app.conf", "key": f"s{n}", "to": "off"} for n in range(toggles)
        },
        "gates": {"budget": {"restarts": restarts}},
    }
    (folder / "plan.yaml").write_text(json.dumps(plan))


def cost_of_a_boot(folder, toggles):
    """All of the search stage's time, since the restart and the repro cost next to nothing."""
    write_plan(folder, toggles)
    command = (sys.executable, "-c", MEASURE, BISECT)
    ran = bisect("run", "plan.yaml", "--dir", toggles, "--seed", 1, cwd=folder, command=command)
    result = json.loads((folder / f"{toggles}/result.json").read_text())
    assert result["causes"] == [["s17"]]
    began, ended = (e["at"] for e in events(folder / str(toggles)) if e.get("node") == "search")
    return (ended - began) / result["restarts"], int(ran.out.split()[-1]) / 1024, result["restarts"]


def lengthen(campaign, boots):
    """Repeats the search's own boots under new names, until there are `boots` of them."""
    journal = events(campaign)
    starts = [n for n, e in enumerate(journal) if e["event"] == "BootStarted" and not e["found"]]
    last = max(n for n, e in enumerate(journal) if e["event"] == "Judged")
    block, more = journal[starts[0] : last + 1], []
    for copy in range(1, boots // len(starts)):
        more += [{**e, "boot": f"{e['boot']}-{copy}"} if "boot" in e else e for e in block]
    with open(campaign / "journal.jsonl", "w") as file:
        for event in [*journal[: last + 1], *more, *journal[last + 1 :]]:
            body = json.dumps({name: value for name, value in event.items() if name != "crc"})[:-1]
            print(f'{body}, "crc": {zlib.crc32(body.encode())}}}', file=file)


def cost_of_a_long_campaign(folder, boots):
    """Resume takes it up, works out the next move, stops, and writes the reports."""
    campaign, saved = folder / f"long-{boots}", folder / f"saved-{boots}"
    write_plan(folder, 48, restarts=5)
    bisect("run", "plan.yaml", "--dir", campaign, "--seed", 1, cwd=folder).exits(3)
    lengthen(campaign, boots)
    shutil.copytree(campaign, saved)

    def reset():
        shutil.rmtree(campaign)
        shutil.copytree(saved, campaign)

    commands = ("status", "report", "resume")
    return {name: seconds(name, campaign, cwd=folder, before=reset) for name in commands}


def main():
    missed = []

    def show(what, value, limit, unit):
        print(f"{what:<44}{value:8.2f} {unit:<3} at most {limit:g}")
        missed.append(value > limit)

    with tempfile.TemporaryDirectory() as name:
        folder, flagship = Path(name), shipped("plans") / "dsv4_corruption.yaml"
        show("bisect --help", seconds("--help", cwd=folder), 0.3, "s")
        show("validating the flagship", seconds("validate", flagship, cwd=folder), 0.7, "s")
        for toggles, limit in ((48, 0.3), (500, 3)):
            cost, memory, restarts = cost_of_a_boot(folder, toggles)
            show(f"a boot, at {toggles} toggles", cost, limit, "s")
            show(f"memory, at {toggles} toggles", memory, 500, "MB")
            show(f"restarts, at {toggles} toggles", restarts, 25, "")
        short, long = (cost_of_a_long_campaign(folder, boots) for boots in (100, 1000))
        for command in short:
            what = f"{command}: {short[command]:.2f} s at 100 boots, {long[command]:.2f} at 1,000"
            show(what, long[command] / short[command], 10, "x")
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
