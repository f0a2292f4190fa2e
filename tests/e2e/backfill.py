"""A real Prometheus that has been given a history."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.consumer.views.test_prometheus import free_port, get

from .test_prometheus_scrape import installed


def lines_of(name, labels, samples):
    series = f"{name}{{{','.join(f'{key}={json.dumps(value)}' for key, value in labels.items())}}}"
    return "".join(f"{series} {value} {when}\n" for when, value in samples)


def backfill(folder, texts):
    """Add the samples, which are in OpenMetrics, to the folder's data."""
    with (folder / "history").open("w", encoding="utf-8") as file:
        file.writelines(texts)
        file.write("# EOF\n")
    command = [
        installed("promtool"),
        "tsdb",
        "create-blocks-from",
        "--quiet",
        "--max-block-duration=54h",
        "openmetrics",
    ]
    subprocess.run([*command, "history", "data"], cwd=folder, check=True, timeout=900)
    (folder / "history").unlink()


@contextmanager
def serving(folder, *more_flags, host="127.0.0.1"):
    web = f"{host}:{free_port()}"
    (folder / "prometheus.yml").write_text("{}")
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={web}"]
    with subprocess.Popen([installed("prometheus"), "--log.level=warn", *flags, *more_flags], cwd=folder) as process:
        try:
            for _ in range(600):
                with suppress(OSError):  # it is still starting
                    get(f"http://{web}/-/ready")
                    break
                time.sleep(0.2)
            yield f"http://{web}"
        finally:
            process.kill()
