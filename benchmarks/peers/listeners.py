"""Two MLLP listeners to compare with: `python -m benchmarks.peers.listeners python-hl7|raw FOLDER`."""

import asyncio
import sqlite3
import sys
from contextlib import suppress

from hl7.mllp import start_hl7_server


async def store_nothing(reader, writer) -> None:
    with suppress(asyncio.IncompleteReadError):
        while True:
            writer.writemessage((await reader.readmessage()).create_ack())
            await writer.drain()


class RawCommits:
    """The least that a durable listener can do: frames that arrive together share one commit."""

    def __init__(self, folder: str) -> None:
        self.waiting: list[tuple[bytes, asyncio.StreamWriter]] = []
        self.database = sqlite3.connect(f"{folder}/raw.db")
        self.database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE frames (content)")

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError):
            while True:
                frame = await reader.readuntil(b"\x1c\r")
                if not self.waiting:
                    asyncio.get_running_loop().call_soon(self.commit)
                self.waiting.append((frame, writer))

    def commit(self) -> None:
        batch, self.waiting = self.waiting, []
        with self.database:
            self.database.executemany("INSERT INTO frames VALUES (?)", [(frame,) for frame, _ in batch])
        for _, writer in batch:
            writer.write(b"\x0bMSH|^~\\&\rMSA|AA\r\x1c\r")


async def main(kind: str, folder: str) -> None:
    if kind == "raw":
        server = await asyncio.start_server(RawCommits(folder).serve, "127.0.0.1", 0)
    else:
        server = await start_hl7_server(store_nothing, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
