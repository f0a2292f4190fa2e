"""Serves requests in order, and burns CPU for each. One whose path says that it was sent too long ago gets a 503."""

import signal
import socket
import sys
import time
from contextlib import suppress

cpu, timeout, ready_after = map(float, sys.argv[1:])
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
time.sleep(ready_after)
socket.create_server(("", 8081), backlog=4096).detach()  # for the probe, which must not wait in line
server = socket.create_server(("", 8080), backlog=4096)
while True:
    began = time.thread_time()
    with suppress(OSError, ValueError, IndexError), server.accept()[0] as client:
        sent_at = float(client.recv(4096).split()[1][1:])
        is_late = time.time() - sent_at > timeout
        while not is_late and time.thread_time() < began + cpu:
            pass
        client.sendall(b"HTTP/1.0 %d -\r\nContent-Length: 0\r\n\r\n" % (503 if is_late else 200))
