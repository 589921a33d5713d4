"""What `pomdp serve` adds to the search time, from an observation to its `None`, the output exchange included."""

import asyncio
import re
import statistics
import sys
import time

from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection, serve

SEARCH_SECONDS, OBSERVATIONS = 0.02, 500


async def answer(connection: ServerConnection) -> None:
    async for _ in connection:
        await connection.send("None")


async def main() -> None:
    async with serve(answer, "127.0.0.1", 0) as peer:
        url = f"ws://127.0.0.1:{next(iter(peer.sockets)).getsockname()[1]}/"
        # With the trivial bound, every search uses its whole budget.
        line = f"-m bt_stretch pomdp serve tiger -l trivial -t {SEARCH_SECONDS} --port 0 --output-url {url}"
        server = await asyncio.create_subprocess_exec(sys.executable, *line.split(), stdout=asyncio.subprocess.PIPE)
        assert server.stdout
        address = re.findall(r"ws://\S+", (await server.stdout.readline()).decode())[0]
        added = []
        try:
            async with connect(address, proxy=None) as client:
                for number in range(OBSERVATIONS + 1):
                    began = time.perf_counter()
                    await client.send(f"{number % 2},-1")
                    await client.recv()
                    added.append((time.perf_counter() - began - SEARCH_SECONDS) * 1000)
        finally:
            server.terminate()
            await server.communicate()
    cuts = statistics.quantiles(added[1:], n=100)
    print(f"added to each observation: median {cuts[49]:.1f} ms, 99th percentile {cuts[98]:.1f} ms")


if __name__ == "__main__":
    asyncio.run(main())
