"""Chat streams as servers write them, and a server that plays them."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bisector.remote.load.main import run_load

DONE = b"data: [DONE]\n\n"


def event(chunk):
    return b"data: " + json.dumps(chunk, ensure_ascii=False).encode() + b"\n\n"


def delta(finish_reason=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]})


def call_piece(index=0, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"index": index, "id": id, "function": function}])


def words(text, finish_reason="stop"):
    return delta(content=text) + delta(finish_reason) + DONE


def good_call(request):
    function = request["tools"][0]["function"]
    arguments = json.dumps(dict.fromkeys(function["parameters"]["required"], "x"))
    return call_piece(0, "c1", function["name"], arguments) + delta("tool_calls") + DONE


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(self)
        with suppress(OSError):
            self.server.play(self)

    def begin(self, status=200, chunked=True):
        self.send_response(status)
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, data, status=200):
        self.begin(status)
        self.chunk(data)
        self.chunk(b"")

    def log_message(self, *args):
        pass


@contextmanager
def serving(play, tls=None):
    """Yields the URL and the requests seen. `play` is given each request's Handler."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.play, server.seen = play, []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/v1", server.seen
        finally:
            server.shutdown()
            thread.join()


def run(play, tls=None, **config):
    """Runs the load against a server that plays this. Returns the result and the requests."""
    with serving(play, tls) as (url, seen):
        return run_load({"url": url, "model": "m", "conversations": 3, **config}), seen


def counts(result):
    return result["failed"], result["errors"], result["total"]
