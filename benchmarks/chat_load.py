"""Does the chat load hold 500 conversations at once, run after run, in steady memory?

Run from the repository root: python -m benchmarks.chat_load
"""

import asyncio
import json
import multiprocessing
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bisector.remote.load.main import run_load
from tests.lab.deployment import running_lab
from tests.load.streams import delta, good_call

CONVERSATIONS = 500
RUNS = 15
TOKENS = 20
ALLOWED_GROWTH_MB = 5


def serve_only_full_batches(listener):
    """Answers nobody until all are waiting, so a clean run proves that all were in flight."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    everyone = asyncio.Barrier(CONVERSATIONS)

    async def answer(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"Content-Length: (\d+)", head)[1])
        request = json.loads(await reader.readexactly(length))
        await everyone.wait()
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        for number in range(TOKENS):
            writer.write(delta(reasoning=f"{number} "))
            await asyncio.sleep(0.005)
        writer.write(good_call(request))
        writer.close()

    async def serve():
        server = await asyncio.start_server(answer, sock=listener, backlog=128)
        await server.serve_forever()

    asyncio.run(serve())


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def hold_500():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=serve_only_full_batches, args=(listener,))
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    config = {"url": url, "model": "m", "conversations": CONVERSATIONS, "timeout": 60}
    troubled, seconds, peaks = 0, [], []
    try:
        for seed in range(RUNS):
            began = time.monotonic()
            result = run_load({**config, "seed": seed})
            seconds.append(time.monotonic() - began)
            peaks.append(peak_mb())
            troubled += result["failed"] + result["errors"]
    finally:
        server.terminate()
        server.join()
    print(f"{RUNS} runs of {CONVERSATIONS} x 4: {troubled} failures or errors")
    print(f"  median run {statistics.median(seconds):.1f} s")
    print(f"  peak memory {peaks[4]:.0f} MB after 5 runs, {peaks[-1]:.0f} MB after {RUNS}")
    return troubled == 0 and peaks[-1] - peaks[4] <= ALLOWED_GROWTH_MB


def median_seconds(action):
    def once():
        began = time.monotonic()
        action()
        return time.monotonic() - began

    return statistics.median(once() for _ in range(15))


def time_on_the_lab():
    """What a campaign pays each time: the load starts as a new process for every run."""
    command = [sys.executable, "-c", "from bisector.remote.load.main import main; main()"]
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:

        def run(conversations):
            config = {"url": f"{lab.url()}/v1", "model": "m", "conversations": conversations}
            subprocess.run(
                command, input=json.dumps(config).encode(), capture_output=True, check=True
            )

        print(f"lab: restart of decode {median_seconds(lambda: lab.start('decode')):.2f} s")
        print(f"lab: run of 60 x 4 {median_seconds(lambda: run(60)):.2f} s")
        print(f"lab: run of 2 x 4 {median_seconds(lambda: run(2)):.2f} s")


if __name__ == "__main__":
    time_on_the_lab()
    sys.exit(0 if hold_500() else "The load had errors of its own, or its memory grew.")
