"""Mixes awkward services with kills of controller and keeper, and checks every claim of a restore.

python -m benchmarks.mishaps [COUNT] [FIRST_SEED] [AT_ONCE] [--replicas]

tests/support/mishaps.py says what a trial is. The folder of one that fails is kept.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.support.mishaps import Trial, TrialOnReplicas


def one_trial(kind, seed):
    """Returns the trial's facts, and the name of its failure if it has one."""
    folder = Path(tempfile.mkdtemp(prefix=f"bisect-mishap-{seed}-"))
    os.environ.update(BISECT_STATE_DIR=str(folder / "keeper"), OMP_NUM_THREADS="1")
    trial = kind(seed, folder, ssh_share=0.05)
    try:
        with trial:
            trial.run()
    except Exception as error:
        print(f"seed {seed}, kept in {folder}:\n{traceback.format_exc()}", flush=True)
        return trial.facts, type(error).__name__
    shutil.rmtree(folder, ignore_errors=True)
    return trial.facts, None


def main(kind, count=2000, first=1000, at_once=8):
    facts, failures = Counter(), Counter()
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn")) as pool:
        trials = pool.map(partial(one_trial, kind), range(first, first + count))
        for number, (seen, failure) in enumerate(trials, 1):
            facts.update(set(seen))
            failures.update([failure] if failure else [])
            if number % 100 == 0:
                print(f"{number} trials, {failures.total()} failed", file=sys.stderr, flush=True)
    print(f"{count} trials. Failed: {dict(failures) or 'none'}. Trials with each of these:")
    print(*(f"{n:5} {what}" for what, n in facts.most_common()), sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "--replicas"]
    sys.exit(main(TrialOnReplicas if "--replicas" in sys.argv else Trial, *numbers))
