"""A slow and unreliable network between two ports on loopback.

    relay.py PORT TARGET_PORT CONTROL_SOCKET

A connection to the Unix socket gives one order as a line. Once it is in force, the answer is the number of connections
that it met.

    round-trip MILLISECONDS    The delay there and back, 200 at the start. The bandwidth has no limit.
    stall                      Nothing passes and nothing is lost, as when a laptop is out of reach for a while.
    resume                     Ends a stall.
    cut                        Drops every connection with what is under way. New ones work.
"""

import asyncio
import sys
import time
from asyncio import StreamReader, StreamWriter
from contextlib import suppress

LOOPBACK = "127.0.0.1"
CHUNK_BYTES = 1 << 18
# Far more than ssh's window lets out, so that only a stall fills it.
CHUNKS_UNDER_WAY = 4096


class Relay:
    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.one_way_seconds = 0.1
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.connections: set[asyncio.Future[tuple[None, None]]] = set()

    async def carry(self, source: StreamReader, sink: StreamWriter) -> None:
        """Carries one direction to its end. Chunks travel side by side, so the delay does not add up."""
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(CHUNKS_UNDER_WAY)

        async def take() -> None:
            with suppress(OSError):
                while chunk := await source.read(CHUNK_BYTES):
                    await under_way.put((time.monotonic() + self.one_way_seconds, chunk))
            await under_way.put((time.monotonic() + self.one_way_seconds, b""))

        taking = asyncio.create_task(take())
        try:
            while True:
                due, chunk = await under_way.get()
                await asyncio.sleep(due - time.monotonic())
                await self.flowing.wait()
                if not chunk:
                    return sink.close()
                sink.write(chunk)
                await sink.drain()
        finally:
            taking.cancel()

    async def connect(self, from_client: StreamReader, to_client: StreamWriter) -> None:
        try:
            from_target, to_target = await asyncio.open_connection(LOOPBACK, self.target_port, limit=CHUNK_BYTES)
        except OSError:
            return to_client.close()
        directions = [asyncio.create_task(self.carry(from_client, to_target))]
        directions.append(asyncio.create_task(self.carry(from_target, to_client)))
        connection = asyncio.gather(directions[0], directions[1])
        self.connections.add(connection)
        try:
            await connection
        except (OSError, asyncio.CancelledError):
            for direction in directions:
                direction.cancel()
            for sink in to_client, to_target:
                sink.transport.abort()
        finally:
            self.connections.remove(connection)

    async def obey(self, orders: StreamReader, answers: StreamWriter) -> None:
        answer = str(len(self.connections))
        match (await orders.readline()).decode().split():
            case ["round-trip", milliseconds] if milliseconds.isdigit():
                self.one_way_seconds = int(milliseconds) / 2000
            case ["stall"]:
                self.flowing.clear()
            case ["resume"]:
                self.flowing.set()
            case ["cut"]:
                for connection in self.connections:
                    connection.cancel()
            case words:
                answer = f"there is no order {words}"
        answers.write(f"{answer}\n".encode())
        answers.close()


async def main(port: str, target_port: str, control_socket: str) -> None:
    relay = Relay(int(target_port))
    server = await asyncio.start_server(relay.connect, LOOPBACK, int(port), limit=CHUNK_BYTES)
    async with server, await asyncio.start_unix_server(relay.obey, control_socket):
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
