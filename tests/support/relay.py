"""A TCP relay on loopback, which a test puts between a process and PostgreSQL to cut one off from the other."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, postgres):
        self._target_port = postgres.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._links = [self._listener], []
        self._is_cut = False
        self._marker = None
        self.has_met_marker = threading.Event()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        self.mend()

    def url_for(self, database_url):
        return database_url.replace(f":{self._target_port}/", f":{self._listener.getsockname()[1]}/")

    def cut(self):
        """Forward nothing, on old and new connections alike. Neither end is told."""
        self._is_cut = True
        for is_forwarding in self._links:
            is_forwarding.clear()

    def mend(self):
        self._is_cut = False
        for is_forwarding in self._links:
            is_forwarding.set()

    def cut_one_at(self, marker):
        """Stop forwarding on the next connection that carries these bytes, before they arrive."""
        self._marker = marker

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target_port))
                self._sockets += [client, server]
                is_forwarding = threading.Event()
                self._links.append(is_forwarding)
                if not self._is_cut:
                    is_forwarding.set()
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._forward, args=(*ends, is_forwarding), daemon=True).start()

    def _forward(self, source, target, is_forwarding):
        with suppress(OSError):
            while data := source.recv(2**16):
                if self._marker and self._marker in data:
                    self._marker = None
                    is_forwarding.clear()
                    self.has_met_marker.set()
                is_forwarding.wait()
                target.sendall(data)
        is_forwarding.wait()
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
