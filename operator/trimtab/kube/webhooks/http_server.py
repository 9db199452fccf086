"""The HTTP server behind the webhooks and the probes. Import it only to serve: aiohttp is slow."""

import asyncio
import logging
import math
import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web
from aiohttp.http import HttpProcessingError

from trimtab.kube.webhooks.address import Address

# Enough that slow scrapes leave some for the probes.
_THREADS = 64
# A client's faults are not worth a traceback each.
_CLIENT_FAULTS = (HttpProcessingError, ConnectionError, EOFError)
_LOG = logging.Logger(__name__)
_LOG.addFilter(lambda each: not (each.exc_info and isinstance(each.exc_info[1], _CLIENT_FAULTS)))


@dataclass
class BackgroundServer:
    """Serves from a thread of its own, one request on each connection."""

    address: Address
    answer: Callable[[str, bytes], tuple[int, bytes]]
    """From a path and a body to a status and a body."""
    method: str
    content_type: str
    deadline: float
    """In seconds, for all of a connection. A timeout for each read lets a request trickle in."""
    largest_body: int = 0
    most_connections: float = math.inf
    tls: ssl.SSLContext | None = None

    def __post_init__(self) -> None:
        self._listener, self._connections = self.address.listen(), list[socket.socket]()
        self._listener.setblocking(False)
        self._loop = asyncio.SelectorEventLoop()
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        self._accepting = self._loop.create_task(self._accept())
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stop_accepting)
        self._thread.join()

    def _stop_accepting(self) -> None:
        # Or asyncio hands a connection that arrives just now to the cancelled future, and raises.
        self._loop.remove_reader(self._listener)
        self._accepting.cancel()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            with self._listener:
                runner.run(asyncio.wait([self._accepting]))
            for connection in self._connections:
                _shut(connection)

    async def _accept(self) -> None:
        """aiohttp hears of a connection only after its handshake, too late for the limits."""
        server = web.Server(
            self._handle, access_log=None, logger=_LOG, auto_decompress=False, lingering_time=0
        )

        async def hand_over(connection: socket.socket) -> None:
            with suppress(OSError):
                await self._loop.connect_accepted_socket(server, connection, ssl=self.tls)

        async with asyncio.TaskGroup() as handshakes:
            while True:
                try:
                    connection, _ = await self._loop.sock_accept(self._listener)
                except OSError:  # Out of file descriptors, until some connection ends.
                    await asyncio.sleep(0.1)
                    continue
                self._connections = [each for each in self._connections if each.fileno() >= 0]
                if len(self._connections) >= self.most_connections:
                    connection.close()
                    await asyncio.sleep(0)  # A flood must not starve the open ones.
                    continue
                self._connections.append(connection)
                self._loop.call_later(self.deadline, _shut, connection)
                handshakes.create_task(hand_over(connection))

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.method != self.method:
            status, body = 501, b""
        elif (length := request.content_length or 0) > self.largest_body:
            status, body = 400, b""
        else:
            content = await request.content.readexactly(length) if length else b""
            # Not on the loop, where the metrics of a large cluster would hold up a probe.
            status, body = await asyncio.to_thread(self.answer, request.rel_url.raw_path, content)
        headers = {"Content-Type": self.content_type}
        response = web.Response(status=status, body=body, headers=headers)
        response.force_close()
        return response


def _shut(connection: socket.socket) -> None:
    with suppress(OSError):  # It is closed already.
        connection.shutdown(socket.SHUT_RDWR)
