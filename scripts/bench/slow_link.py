"""A TCP relay on loopback that adds a delay to each request, and costs little else."""

import contextlib
import os
import select
import socket
import socketserver
import threading
import time
from collections.abc import Iterator

PIPE_BYTES = 1 << 16


def relay(client: socket.socket, server: socket.socket, delay_seconds: float) -> None:
    """HTTP/1.1 takes turns, so a request begins wherever the client speaks after the server."""
    reading, writing = os.pipe()
    last_speaker = server
    waiter = select.poll()
    for end in (server, client):
        waiter.register(end, select.POLLIN)
    try:
        while True:
            is_client = waiter.poll()[0][0] == client.fileno()
            speaker, listener = (client, server) if is_client else (server, client)
            size = os.splice(speaker.fileno(), writing, PIPE_BYTES)
            if size == 0:
                return
            if speaker is client and last_speaker is server:
                time.sleep(delay_seconds)
            last_speaker = speaker
            while size > 0:
                size -= os.splice(reading, listener.fileno(), size)
    finally:
        os.close(reading)
        os.close(writing)


@contextlib.contextmanager
def slow_link(port: int, delay_seconds: float) -> Iterator[str]:
    """Yields the endpoint of a relay to `port`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                contextlib.suppress(ConnectionError),
                socket.create_connection(("127.0.0.1", port)) as server,
            ):
                for end in (self.request, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                relay(self.request, server, delay_seconds)

    class Relay(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 1024

    with Relay(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_address[1]}"
        finally:
            listener.shutdown()
