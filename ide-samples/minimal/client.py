#!/usr/bin/env python3
"""Run a job through rmproxy: client.py [--host HOST] [--cluster NAME] -- PROGRAM [ARGS]."""

import argparse
import base64
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import IO, Any


def messages(lines: IO[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:  # Shell start-up files may print anything before the hello line.
        if line.startswith(b'{"jsonrpc":"2.0","method":"hello"'):
            break
    yield from map(json.loads, lines)


def run(connect: list[str], cluster: str | None, command: list[str]) -> int:
    with subprocess.Popen(connect, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:
        requests, replies = proxy.stdin, proxy.stdout
        assert requests and replies

        def send(method: str, **params: object) -> None:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            requests.write(json.dumps(request).encode() + b"\n")
            requests.flush()

        send("job.submit", cluster=cluster, spec={"command": command})
        for message in messages(replies):
            item = message.get("params", {}).get("result", {})
            if error := message.get("error") or item.get("error"):
                sys.exit(f"error: {error['message']}")
            elif message.get("id") == "job.submit":
                send("output.subscribe", cluster=cluster, job=message["result"]["key"])
            elif item.get("type") == "chunk":
                stream = sys.stdout if item["stream"] == "stdout" else sys.stderr
                stream.buffer.write(item["text"].encode() if "text" in item else base64.b64decode(item["base64"]))
                stream.buffer.flush()
            elif item.get("type") == "end":  # A cancelled program may well exit with 0.
                return 0 if item["job"]["state"] == "completed" else item["job"]["exit_code"] or 1
    sys.exit("error: the connection ended before the job did")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host")
    parser.add_argument("--cluster")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    ssh = ["ssh", "-T", "--", options.host] if options.host else []
    sys.exit(run([*ssh, "proxyctl", "connect"], options.cluster, options.command))
