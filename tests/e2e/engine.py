"""The Docker engine as a witness: its own statistics, not the driver's or the server's."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice
from statistics import median
from typing import NamedTuple

import httpx

MI = 2**20


class NoEngine(Exception):
    pass


class Usage(NamedTuple):
    millicores: float
    mebibytes: float  # the working set, as `docker stats` shows it
    anonymous_mebibytes: float


def docker(*arguments, check=True, timeout=120, **options):
    result = subprocess.run(
        ["docker", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not (check and result.returncode), f"docker {arguments} failed:\n{result.stdout}\n{result.stderr}"
    return result


class Engine:
    def __init__(self):
        try:
            for question in (["compose", "version"], ["version"]):
                if (answer := docker(*question, check=False)).returncode:
                    raise NoEngine(answer.stderr.strip().partition("\n")[0])
        except FileNotFoundError:
            raise NoEngine("docker is not on PATH") from None
        host = docker("context", "inspect", "--format={{.Endpoints.docker.Host}}").stdout.strip()
        if not host.startswith("unix://"):
            raise NoEngine(f"the engine at {host} is not local, so its published ports are out of reach")
        transport = httpx.HTTPTransport(uds=host.removeprefix("unix://"))
        self.client = httpx.Client(transport=transport, base_url="http://docker", timeout=30)

    def inspect(self, container):
        return self.client.get(f"/containers/{container}/json").raise_for_status().json()

    def usage(self, containers, seconds):
        """Each container's mean CPU and median memory, over the same stretch."""
        with ThreadPoolExecutor(len(containers)) as threads:
            return list(threads.map(lambda container: self._usage(container, seconds), containers))

    def _usage(self, container, seconds):
        with self.client.stream("GET", f"/containers/{container}/stats") as reply:  # a sample each second
            samples = [json.loads(line) for line in islice(reply.raise_for_status().iter_lines(), seconds + 1)]
        ends = samples[0], samples[-1]
        began, ended = (datetime.fromisoformat(sample["read"]) for sample in ends)
        before, after = (sample["cpu_stats"]["cpu_usage"]["total_usage"] for sample in ends)
        memory = [sample["memory_stats"] for sample in samples]
        return Usage(
            (after - before) / 1e6 / (ended - began).total_seconds(),
            median(m["usage"] - _stat(m, "total_inactive_file", "inactive_file") for m in memory) / MI,
            median(_stat(m, "total_rss", "anon") for m in memory) / MI,
        )


def _stat(memory, on_cgroup_v1, on_cgroup_v2):
    return memory["stats"][on_cgroup_v1 if on_cgroup_v1 in memory["stats"] else on_cgroup_v2]
