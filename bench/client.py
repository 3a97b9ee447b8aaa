"""One connection to a daemon, through `proxyctl connect`."""

import json
import os
import select
from collections import deque
from typing import Any, Self

from testbed import Login

Json = dict[str, Any]


class Disconnected(Exception):
    """The daemon or the link has gone."""


class Refused(Exception):
    """The daemon answered with an error."""

    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.kind: str = error["data"]["kind"]


class Client:
    def __init__(self, login: Login, *via: str, patience: float = 120) -> None:
        """`via` is an ssh command. After `patience` seconds of silence, a read raises TimeoutError."""
        self.process = login.start(*via, "proxyctl", "connect", quiet=True)
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        self.patience = patience
        self.buffer = bytearray()
        self.items: deque[Json] = deque()
        self.last_id = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drops the connection, whatever is under way."""
        self.process.kill()
        self.process.wait()
        self.requests.close()
        self.replies.close()

    def send(self, method: str, **params: object) -> None:
        self.last_id += 1
        request = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        try:
            self.requests.write(json.dumps(request).encode() + b"\n")
        except BrokenPipeError as error:
            raise Disconnected from error

    def reply(self) -> Any:
        """The next result. Notifications that come before it are kept for `item`."""
        while "id" not in (message := self.message()):
            if message["method"] != "hello":
                self.items.append(message["params"]["result"])
        if "error" in message:
            raise Refused(message["error"])
        return message["result"]

    def call(self, method: str, **params: object) -> Any:
        self.send(method, **params)
        return self.reply()

    def item(self) -> Json:
        """The next item of a subscription."""
        return self.items.popleft() if self.items else self.message()["params"]["result"]

    def daemon_pid(self) -> int:
        return int(self.call("daemon.info")["pid"])

    def message(self) -> Json:
        while True:
            searched = 0
            while (end := self.buffer.find(b"\n", searched)) < 0:
                searched = len(self.buffer)
                self.buffer += self.read()
            line = self.buffer[:end]
            del self.buffer[: end + 1]
            if line:
                message: Json = json.loads(line)
                return message

    def read(self) -> bytes:
        if not select.select([self.replies], [], [], self.patience)[0]:
            raise TimeoutError(f"the daemon said nothing for {self.patience} s")
        if not (data := os.read(self.replies.fileno(), 1 << 16)):
            raise Disconnected
        return data
