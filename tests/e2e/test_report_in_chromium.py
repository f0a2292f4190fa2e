"""The report in headless Chromium, driven with a real mouse over the DevTools pipe."""

import base64
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from resource_consumer._core.scan import Fit, Proposal, ScannedWorkload
from resource_consumer._core.scores import Scores
from resource_consumer._views.html.scan import render_scan
from tests.consumer.views.test_autoscaler_report import predict
from tests.consumer.views.test_html import (
    MARKUP,
    MARKUP_AS_SHOWN,
    ended,
    render,
    run_full_of,
    started,
    tick,
    virtual_run,
)

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    "--window-size=1240,2400",
]


class Browser:
    def __init__(self, process, folder):
        self.events = []
        self._process, self._folder, self._unread, self._ids, self._tab = process, folder, b"", itertools.count(1), {}
        target = self.call("Target.createTarget", url="about:blank")
        self._tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        number = next(self._ids)
        self._process.stdin.write(json.dumps({"id": number, "method": method, "params": params, **self._tab}).encode())
        self._process.stdin.write(b"\0")
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._process.stdout], [], [], 90)[0], f"no answer to {method}"
                chunk = self._process.stdout.read(2**20)
                assert chunk, "Chromium has exited"
                self._unread += chunk
            line, _, self._unread = self._unread.partition(b"\0")
            message = json.loads(line)
            if message.get("id") == number:
                return message["result"]
            self.events.append(message)

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while not (value := self.value(expression)):
            assert time.monotonic() < deadline, f"never true: {expression}; {self.problems()}"
            time.sleep(0.05)
        return value

    def open(self, page, drawn="#chart .annotation-text"):
        path = self._folder / f"report-{next(self._ids)}.html"
        path.write_text(page, "utf-8")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        loaded = f"location.href == '{path.as_uri()}' && document.readyState == 'complete'"
        self.wait_for(f"{loaded} && !!document.querySelector('{drawn}')")

    def problems(self):
        """Script errors, refusals by the page's own policy, and requests for anything but the page."""
        return [
            event
            for event in self.events
            if event["method"] in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
            or not event["params"].get("request", {"url": "file:"})["url"].startswith(("file:", "data:"))
        ]

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(element => element.textContent)")

    def mouse(self, kind, subplot, across, chart="chart", **options):
        """At the share `across` of a panel's width, just below its top."""
        panel = f"#{chart} .nsewdrag[data-subplot={subplot}]"
        box = self.value(f"document.querySelector('{panel}').getBoundingClientRect().toJSON()")
        self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + across * box["width"], y=box["y"] + 8, **options)

    def hover(self, subplot, across, chart="chart"):
        self.value("document.querySelectorAll('.js-plotly-plot').forEach(plot => Plotly.Fx.unhover(plot))")
        self.mouse("mouseMoved", subplot, across, chart)
        self.wait_for("!!document.querySelector('.hovertext')")
        return " ".join(self.texts(".hovertext"))

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def chromium(folder):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("chromium is not on PATH")
    flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    # Chromium reads commands from descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, process_group=0
    ) as process:
        try:
            yield Browser(process, folder)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


def test_the_report_draws_offline_and_hovers_and_zooms(browser, tmp_path):
    browser.open(render(virtual_run()))
    (tmp_path / "report.png").write_bytes(browser.screenshot())
    assert browser.texts("#verdict strong") == ["UNDELIVERED (saturated)"]
    assert browser.texts(".bartext") == ["warm up", "ramp", "too much"]
    assert "asked 1.2 cores, measured 900m" in browser.hover("xy3", 0.88)
    assert "r0cpu asked 400m, measured 300m" in browser.hover("xy", 0.88, "driver-chart")

    browser.mouse("mousePressed", "xy2", 0.5, button="left", clickCount=1)
    browser.mouse("mouseMoved", "xy2", 0.75, button="left", buttons=1)
    browser.mouse("mouseReleased", "xy2", 0.75, button="left", clickCount=1)
    browser.wait_for("chart.layout.xaxis.range[0] > 0")
    assert browser.value("chart.layout.xaxis.range") == pytest.approx([20.1, 30.15], abs=0.2)
    assert browser.value("document.querySelectorAll('.modebar-btn[data-title^=Share]').length") == 0
    assert browser.problems() == []


@pytest.mark.parametrize("width", [390, 1100])
def test_nothing_sticks_out_and_no_legend_covers_a_title(browser, tmp_path, width):
    browser.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
    try:
        browser.open(render(predict(tmp_path, "90s")))
        assert browser.value("document.documentElement.scrollWidth") <= width
        titles, legends = (
            browser.value(f"[...document.querySelectorAll('{each}')].map(it => it.getBoundingClientRect().toJSON())")
            for each in ("#chart .annotation-text", "#chart text[class^=legend]")
        )
        assert len(titles) == 4 < len(legends)
        for title, legend in itertools.product(titles, legends):
            apart = [a["right"] <= b["left"] or a["bottom"] <= b["top"] for a, b in ((title, legend), (legend, title))]
            assert any(apart)
        assert browser.problems() == []
    finally:
        browser.call("Emulation.clearDeviceMetricsOverride")


def test_users_text_is_shown_as_it_was_written(browser):
    browser.open(render(run_full_of(MARKUP)))
    assert MARKUP_AS_SHOWN in browser.value("document.title")
    assert f"{MARKUP_AS_SHOWN}, total" in browser.texts(".annotation-text")
    for subplot, chart in (("xy", "chart"), ("xy2", "chart"), ("xy", "driver-chart")):
        assert MARKUP_AS_SHOWN in browser.hover(subplot, 0.5, chart)
    assert browser.texts("#verdict b, td b, .cartesianlayer a, .infolayer a, .hoverlayer a") == []
    assert browser.problems() == []


def test_one_replica_of_a_thousand_can_be_found(browser):
    names = [f"pod-{index}" for index in range(1000)]
    ticks = (event for second in range(60) for event in tick(second, names, starved=["pod-777"] * (second == 30)))
    page = render([started(), *ticks, ended(t=60)])
    assert len(page) < 6e6
    browser.open(page)
    assert "pod-777" in browser.texts("#driver-chart .ytick")
    browser.value("document.querySelector('#replicas input').focus()")
    browser.call("Input.insertText", text="pod-654")
    assert browser.texts("#replicas tbody tr:not([hidden]) td:first-child") == ["pod-654"]
    assert browser.problems() == []


def test_one_bad_second_of_a_day_is_marked(browser):
    day = (event for second in range(86_400) for event in tick(second, starved=["r0"] * (second == 43_200)))
    page = render(itertools.chain([started()], day, [ended(t=86_400)]))
    assert len(page) < 6e6
    browser.open(page)
    visible = "[...document.querySelectorAll('#chart .xy .point')].filter(point => point.style.opacity == 1).length"
    assert browser.value(visible) == 1
    assert "starved" in browser.hover("xy", 0.4975)
    assert browser.problems() == []


def test_a_scans_overview_sorts_and_its_charts_have_dates_and_are_drawn_as_they_come_into_sight(browser):
    start, fit = 1772409600, Fit(1, 1, 0, True)
    counts = [(start, 4), (start + 3600, 8)]
    workloads = [
        ScannedWorkload(
            namespace="shop",
            name=f"w{number}",
            kind="Deployment",
            start=start,
            end=start + 86400,
            recorded=counts,
            predicted=counts,
            fit=fit,
            today=Scores(core_hours=100),
            proposal=Proposal({}, {"minReplicas": ("4", "2")}, Scores(core_hours=99 - number), counts, "18 of 18"),
        )
        for number in range(40)
    ]
    browser.open(render_scan("Scan", workloads), "#counts-1 .legendtext")
    assert browser.texts("#counts-1 .legendtext") == ["recorded", "the model, under the same settings", "proposed"]
    assert "Mar 2, 2026" in " ".join(browser.texts("#counts-1 .xtick"))
    for first in ("shop/w39", "shop/w0"):
        browser.value("document.querySelectorAll('#overview th')[5].click()")
        assert browser.texts("#overview td a")[0] == first
    assert browser.texts("#counts-40 .legendtext") == []
    browser.value("document.getElementById('workload-40').scrollIntoView()")
    browser.wait_for("!!document.querySelector('#counts-40 .legendtext')")
    assert browser.problems() == []
