"""`client.py PORT` prints what the server runs with. `client.py PORT CONDITION` is the repro.

It fails when CONDITION holds. While a file `hold` exists, a run on a flipped server waits.
"""

import json
import os
import socket
import sys
import time


def ask(path="/"):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
        server.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return json.loads(server.makefile().read().partition("\n\n")[2] or "{}")


running = ask()
if len(sys.argv) == 2:
    print(json.dumps(running))
    sys.exit()
if os.path.exists("hold") and running["cache"] != "on":
    with open("holding", "w") as file:
        file.write(str(os.getpid()))
    while os.path.exists("hold"):
        time.sleep(0.02)
fails = eval(sys.argv[2], {"ask": ask, "get": running.get, **running})
print(json.dumps({"failed": 30 if fails else 0, "total": 60}))
