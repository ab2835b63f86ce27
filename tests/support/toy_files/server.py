"""A server that tells what it was started with. `server.py PORT [flags]`"""

import json
import os
import socket
import sys
import time

with open("server.conf", encoding="utf-8-sig", errors="replace") as file:
    conf = dict(line.split(None, 1) for line in map(str.strip, file) if line and line[0] != "#")
env = {name: value for name, value in os.environ.items() if name.startswith("TOY_")}
print("starting with", json.dumps({**conf, **env}), flush=True)
if conf.get("starts") == "no" or os.path.exists("never-start"):
    sys.exit("this configuration does not start")
time.sleep(float(conf.get("start_takes", 0)))
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server:
    while True:
        client, _ = server.accept()
        with client:
            request = client.recv(4096)
            if b"/crash" in request:
                os.abort()
            if b"/hang" in request:
                time.sleep(600)
            body = json.dumps({**conf, **env, "argv": sys.argv[2:], "pid": os.getpid()})
            if request:
                client.sendall(f"HTTP/1.0 200 OK\r\n\r\n{body}".encode())
