"""hunt.py [OPTION...]: runs the shipped plan for llama-server, and tries its fix afresh.

It expects no particular answer. fetch.sh gets the server and the model. Options go to `bisect run`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

PLANS = Path(__file__).parents[2] / "plans"
CACHE = PLANS.parent / ".cache/llama"
MODEL = CACHE / "smollm2-135m-instruct.gguf"
PLAN = "llama_greedy.yaml"
DRAFTED = ("hosts", "services", "toggles", "hypotheses", "checks")
FRESH_BOOTS = 3
RUNS = 4


def bisect(folder, *arguments):
    command = [Path(sys.executable).with_name("bisect"), *map(str, arguments)]
    env = {**os.environ, "PATH": f"{CACHE}/env/bin:{os.environ['PATH']}", "MODEL": str(MODEL)}
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True).stdout


def edited_sections(folder):
    """Copies the plan to `folder`. Returns the sections in which it has left init's draft."""
    shutil.copytree(PLANS / "llama", folder / "llama")
    shutil.copy(PLANS / PLAN, folder)
    bisect(folder, "init", "llama/serve.sh")
    draft, plan = (yaml.safe_load((folder / name).read_text()) for name in ("bisect.yaml", PLAN))
    return [section for section in DRAFTED if draft[section] != plan[section]]


def main(folder, *options):
    if edited := edited_sections(folder):
        sys.exit(f"{PLAN} is no longer what `bisect init` drafts, in: {', '.join(edited)}")
    print(bisect(folder, "run", PLAN, "--dir", "campaign", *options), flush=True)
    written = folder / "campaign/result.json"
    result = json.loads(written.read_text()) if written.exists() else {}
    if not (result.get("fix") and result["restored"]):
        sys.exit(f"Expected a fix and a restored service; see {folder}/campaign")
    try_afresh(folder, result["fix"])


def try_afresh(folder, fix):
    flips = [word for name in fix for word in ("--flip", name)]
    for boot in range(1, FRESH_BOOTS + 1):
        fresh = ("--dir", f"fresh-{boot}", "--runs", RUNS, "--json")
        tried = json.loads(bisect(folder, "try", PLAN, *flips, *fresh))
        print(f"Fresh boot {boot} with the fix: {tried['failed']} of {tried['total']} failed.")
        if tried["failed"] or tried["errors"] or not tried["total"]:
            sys.exit(f"The fix was not clean; see {folder}/fresh-{boot}")
    if (folder / "llama/serve.sh").read_bytes() != (PLANS / "llama/serve.sh").read_bytes():
        sys.exit(f"{folder}/llama/serve.sh is not as found")


if __name__ == "__main__":
    main(Path(tempfile.mkdtemp(prefix="run.", dir=CACHE)), *sys.argv[1:])
