"""Pops items from a Redis list. On SIGTERM it finishes what the grace period allows, and puts the rest back."""

import signal
import socket
import sys
import threading
import time

host, port, name = sys.argv[1], int(sys.argv[2]), sys.argv[3]
seconds, concurrency, grace, ready_after = map(float, sys.argv[4:])
must_end_at = float("inf")


def stop(*_):
    global must_end_at
    must_end_at = time.monotonic() + grace - 1


def work():
    redis = socket.create_connection((host, port)).makefile("rwb")

    def call(command):
        redis.write(f"{command}\r\n".encode())
        redis.flush()
        reply = redis.readline()
        return [redis.readline() for _ in range(4)] if reply == b"*2\r\n" else None

    while must_end_at == float("inf"):
        if call(f"BLPOP {name} 0.5"):
            done_at = time.monotonic() + seconds
            while (left := min(done_at, must_end_at) - time.monotonic()) > 0:
                time.sleep(min(left, 0.5))
            if must_end_at < done_at:
                call(f"RPUSH {name} item")
                call(f"INCR {name}-interrupted")


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
time.sleep(ready_after)
signal.signal(signal.SIGTERM, stop)
threads = [threading.Thread(target=work) for _ in range(int(concurrency))]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
