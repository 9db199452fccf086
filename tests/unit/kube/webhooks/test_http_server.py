"""The limits and the life of the HTTP server."""

import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import urllib3

from support.live.control_plane import free_port
from trimtab.kube.webhooks.address import Address
from trimtab.kube.webhooks.http_server import BackgroundServer
from trimtab.model.errors import InputError


def serving(answer=lambda path, body: (200, b"ok"), port=None, deadline=60, **limits):
    address = Address("127.0.0.1", port or free_port())
    return closing(BackgroundServer(address, answer, "GET", "text/plain", deadline, **limits))


def connect(server):
    return socket.create_connection((server.address.host, server.address.port), timeout=30)


def get(server, path="/"):
    return urllib3.request("GET", f"http://{server.address}{path}", retries=False, timeout=30)


def test_a_handshake_that_never_starts_is_cut_off():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with serving(deadline=0.05, tls=tls) as server, connect(server) as silent:
        assert silent.recv(1) == b""


def test_connections_still_in_their_handshake_count_towards_the_cap():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with serving(most_connections=2, tls=tls) as server, ExitStack() as stack:
        *_, third = [stack.enter_context(connect(server)) for _ in range(3)]

        assert third.recv(1) == b""


def test_a_connection_that_has_ended_frees_its_place():
    with serving(most_connections=2) as server:
        assert [get(server).status for _ in range(10)] == [200] * 10


def test_a_slow_answer_holds_up_no_other():
    both_inside = threading.Barrier(2, timeout=30)

    def answer(path, body):
        both_inside.wait()
        return 200, b""

    with serving(answer) as server, ThreadPoolExecutor() as pool:
        assert [each.status for each in pool.map(get, [server] * 2)] == [200, 200]


def test_a_malformed_request_is_not_logged(capfd):
    with serving() as server, connect(server) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nContent-Length: many\r\n\r\n")
        assert b" 400 " in connection.recv(100)

    assert capfd.readouterr().err == ""


def test_a_port_that_is_taken_is_named_in_the_error():
    with serving() as server, pytest.raises(InputError, match=f"listen on {server.address}"):
        serving(port=server.address.port)


def test_closing_ends_open_connections_and_frees_the_port():
    with serving() as first:
        idle = connect(first)
        get(first)

    with idle, serving(port=first.address.port) as second:
        assert (idle.recv(1), get(second).status) == (b"", 200)


def test_planning_a_live_cluster_does_not_import_aiohttp():
    script = "import sys, trimtab.cli.commands.plan, trimtab.cycle; print('aiohttp' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_connection_that_arrives_as_the_server_closes_logs_no_error(caplog):
    address = Address("127.0.0.1", free_port())
    server = BackgroundServer(address, lambda *_: (200, b""), "GET", "text/plain", 5)
    closer, loop = threading.Thread(target=server.close), server._loop

    def both_within_one_turn_of_the_loop():
        socket.create_connection((address.host, address.port)).close()
        queued = len(loop._ready)
        closer.start()
        while len(loop._ready) == queued:
            time.sleep(0.01)

    loop.call_soon_threadsafe(both_within_one_turn_of_the_loop)
    server._thread.join()

    assert caplog.records == []
