"""JSON-RPC with a `proxyctl connect` process, and another such process when one ends."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, TypeVar

from .messages import Disconnected, Error

T = TypeVar("T")

# The daemon refuses a longer line without saying whose it was.
MAX_LINE_BYTES = 16 << 20
# A daemon that dies this often, each time sooner than STEADY_SECONDS, will not get better.
MAX_QUICK_BREAKS = 8
STEADY_SECONDS = 2
PAUSE_SECONDS = 0.2


class Broken(Exception):
    """The process has ended."""


def _path_text(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"{value!r} cannot be sent: give text, a number, a path, a list or a dict, and for a job its `key`")


class Session:
    """One `proxyctl connect`. Any thread may make requests, and a thread of its own sorts the answers."""

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            raise Disconnected(f"cannot start {command[0]}: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._requests = self._process.stdin
        self._writing = threading.Lock()
        self._ids = itertools.count()
        # By a request's id: where its reply goes, and then any items. None means that nothing more will come.
        self._inboxes: dict[int, SimpleQueue[dict[str, Any] | None]] = {}
        self._subscriptions: dict[int, int] = {}
        self._settled = threading.Event()
        self._failure: Error = Disconnected("proxyctl ended without an answer", hint="see any message above")
        self.greeted_at: float | None = None
        self.has_ended = False
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()
        threading.Thread(target=self._show_login, args=[self._process.stderr], daemon=True).start()

    def await_hello(self) -> None:
        self._settled.wait()
        if self.greeted_at is None:
            raise self._failure

    def call(self, method: str, **params: object) -> Any:
        answers = self._exchange(method, params)
        try:
            return next(answers)
        finally:
            answers.close()

    def subscribe(self, topic: str, **params: object) -> Generator[dict[str, Any], None, None]:
        """The subscription's items, up to its `end`."""
        answers = self._exchange(f"{topic}.subscribe", params)
        next(answers)
        for item in answers:
            yield item
            if item["type"] == "end":
                return

    def close(self) -> None:
        """At the end of its input the process leaves by itself, unless it is still logging in."""
        self._end()
        if self.greeted_at is None:
            self._process.terminate()
        with self._writing, suppress(OSError):
            self._requests.close()

    def _exchange(self, method: str, params: dict[str, object]) -> Generator[Any, None, None]:
        """Sends a request, and yields its result and then any items."""
        number = next(self._ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        line = json.dumps(request, default=_path_text, allow_nan=False, ensure_ascii=False).encode() + b"\n"
        if len(line) > MAX_LINE_BYTES:
            raise Error(f"the request is larger than {MAX_LINE_BYTES >> 20} MiB", "limit_exceeded")
        inbox = self._inboxes[number] = SimpleQueue()
        try:
            with self._writing:
                if self.has_ended:
                    raise Broken
                # After a failure, the reader comes to the end of the output.
                with suppress(OSError):
                    self._requests.write(line)
                    self._requests.flush()
            while answer := inbox.get():
                if "error" in answer:
                    raise Error.of(answer["error"])
                yield answer["result"]
            raise Broken
        finally:
            del self._inboxes[number]

    def _read(self, lines: IO[bytes]) -> None:
        try:
            # A line that is not JSON was cut short by a break.
            with lines, suppress(ValueError):
                for line in lines:
                    if self.greeted_at is not None:
                        self._sort(json.loads(line))
                    elif b'"method":"hello"' in line:
                        self.greeted_at = time.monotonic()
                        self._settled.set()
                    elif (start := line.find(b'{"error":{')) >= 0:  # All else is from shell start-up files.
                        with suppress(ValueError, KeyError):
                            self._failure = Disconnected.of(json.loads(line[start:])["error"])
        finally:
            self.close()
            self._process.wait()

    def _sort(self, message: dict[str, Any]) -> None:
        if (number := message.get("id")) is not None:
            # Only a subscription's result is a number.
            if type(message.get("result")) is int:
                self._subscriptions[message["result"]] = number
        elif "subscription" in message.get("params", {}):
            message = message["params"]
            number = self._subscriptions.get(message["subscription"])
            if message["result"]["type"] == "end":
                self._subscriptions.pop(message["subscription"], None)
        if number is not None and (inbox := self._inboxes.get(number)):
            inbox.put(message)

    def _show_login(self, lines: IO[bytes]) -> None:
        """Passes on what ssh says, such as a second factor's instructions. Later it only complains of breaks."""
        with lines:
            for line in lines:
                if self.greeted_at is None and not line.startswith((b"error: ", b"hint: ")):
                    sys.stderr.write(line.decode(errors="replace"))

    def _end(self) -> None:
        self.has_ended = True
        self._settled.set()
        for inbox in self._inboxes.copy().values():
            inbox.put(None)


class Connection:
    """A session that is replaced when it breaks. `proxyctl` decides whether logging in again is safe."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._replacing = threading.Lock()
        self._failure: Error | None = None
        self._quick_breaks = 0
        self._session = Session(command)
        try:
            self._session.await_hello()
        except BaseException:
            self.close()
            raise

    def insist(self, work: Callable[[Session], T]) -> T:
        """Does `work` again after each break, so it must be safe to repeat."""
        while True:
            with suppress(Broken):
                return work(self._current())

    def close(self) -> None:
        self._failure = self._failure or Disconnected("the connection was closed; jobs go on")
        self._session.close()

    def _current(self) -> Session:
        with self._replacing:
            try:
                if self._session.has_ended and not self._failure:
                    self._replace()
                self._session.await_hello()
            except Disconnected as error:
                self._failure = self._failure or error
            if failure := self._failure:
                self._session.close()
                raise Disconnected(*failure.args)
            return self._session

    def _replace(self) -> None:
        self._session.await_hello()
        is_quick = time.monotonic() - (self._session.greeted_at or 0) < STEADY_SECONDS
        self._quick_breaks = self._quick_breaks + 1 if is_quick else 0
        if self._quick_breaks > MAX_QUICK_BREAKS:
            raise Disconnected("the connection keeps breaking; jobs go on", hint="run `proxyctl doctor`")
        time.sleep(PAUSE_SECONDS * (1 + self._quick_breaks))
        if not self._failure:
            self._session = Session([*self._command, "--reconnect"])
        if self._failure:
            self._session.close()
