"""Headless Chromium, driven over its DevTools pipe."""

import json
import os
import select
import signal
import subprocess
from contextlib import suppress
from itertools import count

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"),
)
_PATIENCE = 120


class Browser:
    def __init__(self, program, profile):
        flags = [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        self._process = subprocess.Popen(  # it reads descriptor 3 and writes 4
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._ids, self._unread, self._events, self._session = count(1), b"", [], {}

    def close(self):
        with self._process, suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def open(self, file):
        """Returns every address that the page asked for, its own aside."""
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Network.enable")
        self.call("Page.setBypassCSP", enabled=True)  # the page must be safe without its policy
        self._events.clear()
        self.call("Page.navigate", url=file.as_uri())
        while not (
            self._seen("Page.loadEventFired") and self.value("location.protocol") == "file:"
        ):
            self._events.append(self._receive())
        asked = [seen["request"]["url"] for seen in self._seen("Network.requestWillBeSent")]
        return [url for url in asked if url != file.as_uri() and not url.startswith("data:")]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != request["id"]:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _seen(self, method):
        mine = (m for m in self._events if m.get("sessionId") == self._session["sessionId"])
        return [message["params"] for message in mine if message.get("method") == method]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium hangs"
            more = self._process.stdout.read(1 << 16)
            assert more, "Chromium ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
