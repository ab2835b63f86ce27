"""A server with bad habits, which the file `quirks` lists. `awkward.py PORT [flags]`

It tells what it was started with. Each copy also holds a lock on a file in `copies/` for as long as
any of its processes lives, so that a test can see every copy without trusting bisect.
"""

import fcntl
import json
import os
import signal
import socket
import sys
import time

with open("quirks") as file:
    quirks = json.load(file)
if quirks.get("detaches") and "DETACHED" not in os.environ:
    # As Redis does: it leaves its session and its parent, and nothing is left of its environment.
    if os.fork():
        os._exit(0)
    os.setsid()
    if os.fork():
        os._exit(0)
    kept = {name: value for name, value in os.environ.items() if name.startswith("TOY_")}
    os.execve(sys.executable, [sys.executable, "-S", *sys.argv], {**kept, "DETACHED": "1"})

with open("server.conf") as file:
    conf = dict(line.split(None, 1) for line in map(str.strip, file) if line and line[0] != "#")
conf.update((name, value) for name, value in os.environ.items() if name.startswith("TOY_"))
conf.update((name, "set") for name in os.listdir("knobs"))
conf["argv"] = sys.argv[2:]
is_flipped = conf != {"cache": "on", "workers": "4", "starts": "yes", "argv": []}
number = len(os.listdir("copies"))
with open("server.pid", "w") as file:
    file.write(str(os.getpid()))
record = open(f"copies/{number:03d}-{os.getpid()}", "w")  # noqa: SIM115
fcntl.flock(record, fcntl.LOCK_EX)
print(json.dumps(conf), file=record, flush=True)
print("starting with", json.dumps(conf), flush=True)

if is_flipped and quirks.get("deaf"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if is_flipped and quirks.get("leaves_a_worker") and not os.fork():
    time.sleep(600)
if quirks.get("drains") and not (is_flipped and quirks.get("deaf")):
    signal.signal(signal.SIGTERM, lambda *_: signal.setitimer(signal.ITIMER_REAL, quirks["drains"]))
if is_flipped and quirks.get("retires"):  # gives up its port, and stays for its connections
    signal.signal(signal.SIGTERM, lambda *_: (server.close(), time.sleep(600)))
if number in quirks.get("hangs_at", ()):
    time.sleep(600)
if quirks.get("loads"):  # with another port open meanwhile, as an LLM server has for its workers
    inner = socket.create_server(("127.0.0.1", 0))
    time.sleep(quirks["loads"])
if "LISTEN_FDS" in os.environ:
    server = socket.socket(fileno=3)
else:
    address = ("127.0.0.1", int(sys.argv[1]))
    server = socket.create_server(address, reuse_port=bool(quirks.get("shares_its_port")))
while True:
    client, _ = server.accept()
    with client:
        try:
            is_draining = signal.getitimer(signal.ITIMER_REAL)[0] > 0
            if client.recv(4096) and not (is_draining and quirks.get("drains_unready")):
                body = json.dumps({**conf, "pid": os.getpid()})
                client.sendall(f"HTTP/1.0 200 OK\r\n\r\n{body}".encode())
        except OSError:
            pass
