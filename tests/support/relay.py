#!/usr/bin/python3
"""Relays TCP connections, and delays or cuts them. It prints its port, and then each cut."""
import argparse
import asyncio

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("host", help="of both the relay and the server")
parser.add_argument("port", type=int, help="the server's")
parser.add_argument("--cuts", type=int, default=0)
parser.add_argument("--every", type=int, default=0, help="bytes, in both directions together")
parser.add_argument("--delay", type=float, default=0, help="seconds, each way")
options = parser.parse_args()
moved = 0
cuts = 0


async def carry(source, sink, from_server):
    global moved, cuts
    answered = False
    while data := await source.read(1 << 20):
        moved += len(data)
        # What is lost is from the server, so that it has often run the call.
        if answered and cuts < options.cuts and moved >= options.every * (cuts + 1):
            cuts += 1
            print("cut", flush=True)
            return
        answered = from_server
        if options.delay:
            asyncio.get_running_loop().call_later(options.delay, sink.write, data)
        else:
            sink.write(data)
            await sink.drain()


async def serve(from_client, to_client):
    from_server, to_server = await asyncio.open_connection(options.host, options.port)
    both = [asyncio.create_task(carry(from_client, to_server, False)),
            asyncio.create_task(carry(from_server, to_client, True))]
    await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
    for task, end in zip(both, (to_client, to_server)):
        task.cancel()
        end.transport.abort()
    await asyncio.gather(*both, return_exceptions=True)


async def main():
    server = await asyncio.start_server(serve, options.host, 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
