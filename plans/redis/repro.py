"""repro.py PORT: store orders, cache pages, and count the acknowledged orders that are gone."""

import json
import socket
import sys
import uuid

ORDERS = 50
PAGES = 220
PAGE = "x" * 16_000


def main(port):
    run = uuid.uuid4().hex
    orders = [f"order:{run}:{number}" for number in range(ORDERS)]
    pages = [f"page:{run}:{number}" for number in range(PAGES)]
    with socket.create_connection(("127.0.0.1", port), timeout=30) as sock:
        replies = sock.makefile("rb")

        def ask(*words):
            sock.sendall(" ".join(words).encode() + b"\r\n")
            reply = replies.readline()
            if not reply:
                raise ConnectionError("Redis closed the connection")
            return reply.strip()

        stored = [order for order in orders if ask("SET", order, "paid") == b"+OK"]
        for page in pages:
            ask("SET", page, PAGE, "EX", "600")
        lost = sum(ask("EXISTS", order) == b":0" for order in stored)
        ask("DEL", *orders, *pages)
    # A write that Redis refused is an error: it was never promised.
    print(json.dumps({"failed": lost, "total": ORDERS, "errors": ORDERS - len(stored)}))


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except OSError as error:
        print(f"cannot test: {error}", file=sys.stderr)
        sys.exit(125)
