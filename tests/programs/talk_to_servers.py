"""Uses a server as its own client would: talk_to_servers.py jupyter URL | debugpy PORT."""

import json
import socket
import sys
import urllib.parse
import urllib.request
from typing import Any

import websocket  # type: ignore[import-not-found]


def run_cell(url: str) -> None:
    """Starts a kernel, and prints the result of a cell that it runs over a WebSocket."""
    parts = urllib.parse.urlsplit(url)
    request = urllib.request.Request(f"http://{parts.netloc}/api/kernels?{parts.query}", data=b"{}")
    with urllib.request.urlopen(request) as reply:
        kernel = json.load(reply)["id"]
    channel = websocket.create_connection(f"ws://{parts.netloc}/api/kernels/{kernel}/channels?{parts.query}")
    header = {"msg_id": "1", "msg_type": "execute_request", "session": "s", "username": "", "version": "5.3"}
    content = {"code": "import os; os.uname().nodename, 6 * 7", "silent": False}
    cell = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content}
    channel.send(json.dumps(cell))
    while (message := json.loads(channel.recv()))["msg_type"] != "execute_result":
        pass
    print(message["content"]["data"]["text/plain"])


def debug(port: int) -> None:
    """Attaches, prints `answer` where the program stops, and lets it go on."""
    stream = socket.create_connection(("127.0.0.1", port)).makefile("rwb")

    def send(command: str, **arguments: object) -> None:
        body = json.dumps({"seq": 1, "type": "request", "command": command, "arguments": arguments}).encode()
        stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        stream.flush()

    def expect(name: str) -> dict[str, Any]:
        while True:
            length = int(stream.readline().split(b":")[1])
            stream.readline()
            message = json.loads(stream.read(length))
            if name in (message.get("event"), message.get("command")):
                return dict(message.get("body", {}))

    send("initialize", adapterID="python", pathFormat="path")
    expect("initialize")
    send("attach", justMyCode=True)
    expect("initialized")
    send("configurationDone")
    thread = expect("stopped")["threadId"]
    send("stackTrace", threadId=thread)
    send("evaluate", expression="answer", frameId=expect("stackTrace")["stackFrames"][0]["id"])
    print(expect("evaluate")["result"])
    send("continue", threadId=thread)
    expect("continue")


if sys.argv[1] == "jupyter":
    run_cell(sys.argv[2])
else:
    debug(int(sys.argv[2]))
