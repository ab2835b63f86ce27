"""`crashing_server.py PORT` runs out of memory on /work while its conf says `graphs on`."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

KEY = Path("key").read_text()
HAS_GRAPHS = "graphs on" in Path("server.conf").read_text()


def log(message):
    print(f"{time.time():.3f} {message}", flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with open("asked", "a") as asked:
            print(self.path, file=asked)
        if self.path == "/work" and HAS_GRAPHS:
            log("\n".join(["busy " * 200] * 300))  # so that its first line is far from the end
            log(f"torch.OutOfMemoryError: CUDA out of memory, {os.getpid()} MiB short, for {KEY}")
            for name in "abcdefgh":
                log(f"closing pool {name}")
            os._exit(1)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"version": "2.4.1", "other": "not for reports"}).encode())


log(f"{'capturing graphs' if HAS_GRAPHS else 'running eagerly'} for {KEY}")
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
