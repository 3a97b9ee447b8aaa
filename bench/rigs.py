"""Handles on the testbed's faulty file system and delayed link. The programs in tests/rigs describe their faults."""

import socket
import subprocess
import tempfile
from pathlib import Path

from testbed import SCRIPT, Testbed


class FaultyFs:
    """Covers a folder until the testbed is taken down."""

    def __init__(self, bed: Testbed, folder: Path) -> None:
        self.control = Path(tempfile.mkdtemp(prefix="faultfs-", dir=bed.folder))
        command = [SCRIPT, "faultfs", str(folder), str(self.control)]
        server = bed.cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not (server.stdout and server.stdout.readline()):
            raise subprocess.CalledProcessError(server.wait(), command)
        # The covered folder, where no fault strikes.
        self.behind = Path(f"/proc/{server.pid}/cwd")

    def on(self, fault: str, text: str, number: int = 0) -> None:
        draft = self.control / "draft"
        draft.write_text(f"{number} {text}")
        draft.rename(self.control / fault)

    def off(self, fault: str) -> None:
        (self.control / fault).unlink(missing_ok=True)

    def strikes(self, fault: str) -> int:
        tally = self.control / f"{fault}.strikes"
        return tally.stat().st_size if tally.exists() else 0


class Link:
    """The network on the way to the ssh host `distant`."""

    def __init__(self, bed: Testbed) -> None:
        self.control = bed.env["TESTBED_LINK"]

    def order(self, order: str) -> int:
        """Gives the number of connections that the order met."""
        with socket.socket(socket.AF_UNIX) as relay:
            relay.connect(self.control)
            relay.sendall(f"{order}\n".encode())
            return int(relay.makefile().read())
