"""Serve metrics.k8s.io from the kubelet's own cgroup readings: NODE_IP CERT KEY CA.

A stand-in for metrics-server, which neither Debian nor conda-forge packages. Like
metrics-server it reports CPU as the rate between the kubelet's last two samples and
memory as the working set. It has every container that the kubelet reports, and
leaves out a pod while one of them has a single sample.
"""

import json
import re
import ssl
import sys
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from urllib.request import urlopen

NODE_IP, CERT, KEY, CA = sys.argv[1:]
GROUP = "metrics.k8s.io/v1beta1"
RESOLUTION_S = 5
SAMPLE = re.compile(r'^(container_\w+)\{container="(.*?)",namespace="(.*?)",pod="(.*?)"\} (\S+) (\d+)$', re.M)

client_tls = ssl.create_default_context(cafile=CA)
client_tls.load_cert_chain(CERT, KEY)
usage = {}  # (namespace, pod, container) -> (cores, bytes, timestamp, window)


def get(port, path):
    with urlopen(f"https://{NODE_IP}:{port}{path}", context=client_tls, timeout=10) as reply:
        return reply.read().decode()


def scrape_forever():
    global usage
    previous = {}
    while True:
        time.sleep(RESOLUTION_S)
        try:
            text = get(10250, "/metrics/resource")
        except OSError as error:
            print("scrape failed:", error, flush=True)
            continue
        samples = {(m, (ns, pod, c)): (float(v), int(ms) / 1000) for m, c, ns, pod, v, ms in SAMPLE.findall(text)}
        cpu = {key: sample for (m, key), sample in samples.items() if m == "container_cpu_usage_seconds_total"}
        fresh = {}
        for key, (seconds, at) in cpu.items():
            before, then = previous.get(key, (0, at))
            if at > then and seconds >= before:
                memory, _ = samples.get(("container_memory_working_set_bytes", key), (0, 0))
                fresh[key] = ((seconds - before) / (at - then), memory, at, at - then)
            else:
                fresh[key] = usage.get(key)
        previous, usage = cpu, fresh


def pod_metrics(collection, query):
    pods = json.loads(get(6443, f"/api/v1{collection}?{query}"))["items"]
    for pod in pods:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        readings = {c: reading for (ns, of, c), reading in usage.items() if (ns, of) == (namespace, name)}
        if not readings or not all(readings.values()):
            continue
        _, _, at, window = next(iter(readings.values()))
        yield {
            "kind": "PodMetrics",
            "apiVersion": GROUP,
            "metadata": {"name": name, "namespace": namespace, "labels": pod["metadata"].get("labels", {})},
            "timestamp": datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "window": f"{window:.3f}s",
            "containers": [
                {"name": c, "usage": {"cpu": f"{round(cores * 1e9)}n", "memory": f"{int(memory) // 1024}Ki"}}
                for c, (cores, memory, _, _) in readings.items()
            ],
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == f"/apis/{GROUP}":
            pods = {"name": "pods", "singularName": "", "namespaced": True, "kind": "PodMetrics", "verbs": ["list"]}
            body = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": GROUP, "resources": [pods]}
        elif found := re.fullmatch(f"/apis/{GROUP}((?:/namespaces/[^/]+)?/pods)", url.path):
            items = list(pod_metrics(found[1], url.query))
            body = {"kind": "PodMetricsList", "apiVersion": GROUP, "metadata": {}, "items": items}
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


server_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
server_tls.load_cert_chain(CERT, KEY)
server = ThreadingHTTPServer((NODE_IP, 4443), Handler)
server.socket = server_tls.wrap_socket(server.socket, server_side=True)
threading.Thread(target=scrape_forever, daemon=True).start()
server.serve_forever()
