"""Stand between Frazil and a real server, to make faults and to ask for credentials."""

import http.client
import json
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # Follows the body again and again, until the client hangs up.
    endless: bytes = b""

    @staticmethod
    def of(value: object, status: int = 200) -> "Answer":
        return Answer(status, json.dumps(value).encode(), {"Content-Type": "application/json"})

    @staticmethod
    def error(status: int, message: str = "injected") -> "Answer":
        return Answer.of({"error": {"message": message, "type": "InjectedException", "code": status}}, status)


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    upstream: int

    def forward(self) -> Answer:
        with closing(http.client.HTTPConnection("127.0.0.1", self.upstream, timeout=120)) as connection:
            connection.request(self.method, self.path, self.body, dict(self.headers.items()))
            answer = connection.getresponse()
            headers = {name: value for name, value in answer.getheaders() if name.lower() != "transfer-encoding"}
            return Answer(answer.status, answer.read(), headers)

    def is_commit(self, table: str) -> bool:
        return self.method == "POST" and self.path.endswith(f"/tables/{table}")


class HttpProxy:
    """`handle` answers each request, or gives None to hang up."""

    def __init__(self, upstream: int, tls: ssl.SSLContext | None = None) -> None:
        self.handle: Callable[[Request], Answer | None] = Request.forward
        self.seen: list[tuple[str, str]] = []
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with suppress(ConnectionError, ssl.SSLError):
                    super().handle()

            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                proxy.seen.append((self.command, self.path))
                answer = proxy.handle(Request(self.command, self.path, self.headers, body, upstream))
                if answer is None:
                    self.close_connection = True
                    return
                headers = {name.lower(): value for name, value in answer.headers.items()}
                if not answer.endless and (self.command != "HEAD" or "content-length" not in headers):
                    headers["content-length"] = str(len(answer.body))
                with suppress(ConnectionError):
                    self.send_response_only(answer.status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(b"" if self.command == "HEAD" else answer.body)
                    while answer.endless:
                        self.wfile.write(answer.endless)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()


class TcpProxy:
    """Hangs up in place of passing on what the server says, whenever `cuts` holds for it."""

    def __init__(self, upstream: int) -> None:
        self.cuts: Callable[[bytes], bool] = lambda _: False
        proxy = self

        def relay(source: socket.socket, target: socket.socket, cuts: Callable[[bytes], bool]) -> None:
            with suppress(OSError):
                while (data := source.recv(65536)) and not cuts(data):
                    target.sendall(data)
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with socket.create_connection(("127.0.0.1", upstream)) as server:
                    threading.Thread(target=relay, args=[self.request, server, lambda _: False], daemon=True).start()
                    relay(server, self.request, lambda data: proxy.cuts(data))

        self.server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.server.daemon_threads = True
        self.port = self.server.server_address[1]
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
