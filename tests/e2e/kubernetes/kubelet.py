"""Serves containers' logs from files, as a kubelet does. Usage: ADDRESS CERTIFICATE KEY FOLDER"""

import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

address, certificate, key, folder = sys.argv[1:]


class Logs(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        pod, container = url.path.split("/")[-2:]
        log = Path(folder, f"{pod}.{container}{'.previous' * ('previous=true' in url.query)}")
        status, body = (200, log.read_bytes()) if log.exists() else (400, b"no such container")
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)


server, tls = ThreadingHTTPServer((address, 10250), Logs), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(certificate, key)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
