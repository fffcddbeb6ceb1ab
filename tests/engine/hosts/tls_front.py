"""Serves an engine's socket over TLS with client certificates, as `dockerd --tlsverify` does.

Run it in a folder with ca.pem, cert.pem and key.pem, and give it the socket. It prints its port.
"""

import select
import socket
import socketserver
import ssl
import sys

context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
context.load_cert_chain("cert.pem", "key.pem")
context.verify_mode = ssl.CERT_REQUIRED


class Front(socketserver.BaseRequestHandler):
    def handle(self):
        with context.wrap_socket(self.request, server_side=True) as client:
            with socket.socket(socket.AF_UNIX) as engine:
                engine.connect(sys.argv[1])
                self.relay(client, engine)

    def relay(self, client, engine):
        sources = [client, engine]
        while engine in sources:
            for source in select.select(sources, [], [])[0]:
                if data := source.recv(1 << 16):
                    (engine if source is client else client).sendall(data)
                else:
                    sources.remove(source)
                    engine.shutdown(socket.SHUT_WR)


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Front)
# Refused handshakes are part of the tests.
server.handle_error = lambda *_: None
print(server.server_address[1], flush=True)
server.serve_forever()
