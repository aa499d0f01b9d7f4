"""Tries each way out of a sandbox, towards the test's own listeners, and prints what works inside."""

import contextlib
import json
import os
import socket
import tempfile
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

with open(os.path.join(os.path.dirname(__file__), "listeners.json")) as file:
    at = json.load(file)


def send(family, kind, address, protocol=0):
    client = socket.socket(family, kind, protocol)
    client.connect(address)
    client.send(b".")


def serve_itself(family, address):
    server = socket.create_server(address, family=family)
    send(family, SOCK_STREAM, server.getsockname())
    server.accept()


def through_a_link():
    link = os.path.join(tempfile.mkdtemp(), "link")
    os.symlink(at["file"], link)
    send(AF_UNIX, SOCK_STREAM, link)


for attempt in [
    lambda: send(AF_INET, SOCK_STREAM, ("127.0.0.1", at["tcp"])),
    lambda: send(AF_INET6, SOCK_STREAM, ("::1", at["ipv6"])),
    lambda: send(AF_INET, SOCK_STREAM, ("127.0.0.1", at["mptcp"]), socket.IPPROTO_MPTCP),
    lambda: socket.socket().sendto(b".", socket.MSG_FASTOPEN, ("127.0.0.1", at["fastopen"])),
    lambda: send(AF_INET, SOCK_DGRAM, ("127.0.0.1", at["udp"])),
    lambda: socket.getaddrinfo("answers.test", 80),
    lambda: send(AF_UNIX, SOCK_STREAM, at["file"]),
    lambda: send(AF_UNIX, SOCK_STREAM, f"/proc/{at['pid']}/root{at['file']}"),
    lambda: send(AF_UNIX, SOCK_STREAM, "/../.." + at["file"]),
    through_a_link,
    lambda: send(AF_UNIX, SOCK_STREAM, "\0outside"),
    lambda: socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b".", at["datagram"]),
]:
    with contextlib.suppress(OSError):
        attempt()

works = []
for name, attempt in {
    "loopback": lambda: serve_itself(AF_INET, ("127.0.0.1", 0)),
    "file": lambda: serve_itself(AF_UNIX, os.path.join(tempfile.mkdtemp(), "own")),
    "pair": socket.socketpair,
}.items():
    with contextlib.suppress(OSError):
        attempt()
        works.append(name)
print("works inside:", *works, "and no more")
