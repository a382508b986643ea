"""The dashboard in a real browser, against the real daemon."""

import base64
import contextlib
import signal
import socket
import ssl

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import scans
from broker import Broker, await_link
from browser import Browser
from service import ENDLESS, until
from certificates import certify

HOSTILE = "<img src=x onerror=alert(1)><b>\"'&amp;</b>\nsecond line"
SAGITTAL = np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]])
DROP = """
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(arguments[1]), (letter) => letter.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], arguments[0]));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(browser):
    yield browser
    assert browser.faults() == []


@pytest.fixture(scope="module")
def scan():
    return scans.make(acceleration=2).stream()


def greys(daemon, job, image, top, query=""):
    """What a pane shows under a window from 0 to `top`."""
    pixels = daemon.get(f"/v1/jobs/{job['id']}/images/{image}{query}")["pixels"]
    return np.clip(np.array(pixels) * 255 / top, 0, 255)


def drop(page, name, body):
    page.script(DROP, name, base64.b64encode(body).decode())


def test_a_scan_goes_from_upload_to_download_and_deletion(page, start_daemon, scan, tmp_path):
    daemon = start_daemon()
    assert "default-src 'none'" in daemon.request("GET", "/").headers["Content-Security-Policy"]
    page.open(daemon)
    page.find("#no-jobs", "No jobs yet")

    (tmp_path / "scan.mrd").write_bytes(scan)
    page.find("[name=label]").send_keys("knee & a+b")
    Select(page.find("[name=priority]")).select_by_visible_text("urgent")
    page.all("#files")[0].send_keys(str(tmp_path / "scan.mrd"))
    page.find("#jobs a", "Done in")
    page.find("#panes canvas")
    (job,) = daemon.get("/v1/jobs")["jobs"]
    assert (job["options"]["label"], job["options"]["priority"]) == ("knee & a+b", "urgent")
    assert page.find("[name=label]").get_property("value") == ""

    page.find("#downloads button", "MRD").click()
    saved = page.downloads / f"{job['id']}.mrd"
    until(saved.exists)
    assert saved.read_bytes() == daemon.get(f"/v1/jobs/{job['id']}/result.mrd")
    page.find("#last-hour", "1 job in the last hour")
    assert page.facts("#latency")["Median"].endswith("s")

    page.find("#delete").click()
    page.find("#confirm-delete button", "Keep").click()
    assert daemon.job(job["id"])["state"] == "done"
    page.find("#delete").click()
    page.find("#confirm-delete button", "Delete").click()
    page.find("#no-jobs", "No jobs yet")
    page.find("#no-job", "has been deleted")
    assert daemon.get("/v1/jobs")["jobs"] == []


def test_the_viewer_shows_the_daemons_pixels(page, daemon):
    stack = scans.make(slices=3, voxel_mm=(1.0, 3.0, 4.0), directions=SAGITTAL)
    job = daemon.run(stack.stream(), undersample="uniform:2")
    page.open(daemon, job)
    page.find("#axes output", "2 of 3")
    top = daemon.get(f"/v1/jobs/{job['id']}/images/1")["window"]
    assert page.picture(0).ravel() == pytest.approx(greys(daemon, job, 1, top), abs=1)
    zero_filled = greys(daemon, job, 1, top, "?view=zero-filled")
    assert page.picture(1).ravel() == pytest.approx(zero_filled, abs=1)
    shown = page.find("#panes canvas").size
    assert shown["width"] / shown["height"] == pytest.approx(48 * 1.0 / (40 * 3.0), rel=0.01)
    assert page.texts(".pane:first-child .picture span") == ["A", "H"]
    page.find("#plane-facts", "PSNR")

    before = page.picture().mean()
    ActionChains(page.driver).drag_and_drop_by_offset(page.find("#panes"), 0, 80).perform()
    assert page.picture().mean() < before
    page.find("#panes").send_keys("0")
    assert page.picture().mean() == before
    page.find("#panes").send_keys(Keys.SHIFT, Keys.UP)
    assert page.picture().mean() > before

    page.find("#reset").click()
    page.find("#views label", "Mask").click()
    page.find(".pane", "Mask")
    assert np.array_equal(page.picture(1).ravel() > 0, greys(daemon, job, 1, 1, "?view=mask") > 0)
    assert page.texts("#views label") == ["Alone", "Zero-filled", "Mask", "Reference", "Error"]
    page.find("#panes").send_keys(Keys.DOWN)
    page.find("#axes output", "3 of 3")
    top = max(top, daemon.get(f"/v1/jobs/{job['id']}/images/2")["window"])
    assert page.picture().ravel() == pytest.approx(greys(daemon, job, 2, top), abs=1)


@pytest.mark.parametrize(
    "size, query, shape", [((24, 20, 6), "?z=3", (20, 24)), ((1, 20, 12), "", (12, 20))]
)
def test_a_volume_opens_on_its_middle_plane(page, daemon, size, query, shape):
    job = daemon.run(scans.make(size, coils=2).stream())
    page.open(daemon, job)
    page.find("#panes canvas")
    top = daemon.get(f"/v1/jobs/{job['id']}/images/0{query}")["window"]
    assert page.picture() == pytest.approx(greys(daemon, job, 0, top, query).reshape(shape), abs=1)
    assert page.texts("#axes output") == (["4 of 6"] if query else [])
    assert page.texts(".pane:first-child .picture span") == ["", ""]


def test_a_running_job_shows_progress_and_can_be_cancelled(page, daemon, scan):
    learned = daemon.run(scan, method="paper", updates=4, check_every=2)
    page.open(daemon, learned)
    page.find("#curves", "Validation")
    (plane,) = daemon.get(f"/v1/jobs/{learned['id']}/metrics")["planes"]
    drawn = page.all("#curves polyline.learning")[0].get_dom_attribute("points")
    assert len(drawn.split()) == len(plane["learning_curve"]) > 1

    endless = daemon.submit(scan, label="endless", **ENDLESS)
    row = page.find("#jobs a:has(progress)", "endless")
    assert page.facts("#job-facts")["ID"] == learned["id"]
    row.click()
    page.find("#cancel").click()
    page.find("#job-state", "Cancelled")
    assert daemon.job(endless)["state"] == "cancelled" and not page.shows("#panes")

    page.find("#follow").click()
    page.find("#job-facts", daemon.run(scan, method="zero-filled")["id"])


def test_images_show_as_they_finish_and_go_if_the_job_fails(page, start_daemon):
    daemon = start_daemon("--mrd-listen", "127.0.0.1:0")
    header, *lines, close = scans.make(slices=3).messages()
    first, second = lines[: len(lines) // 3], lines[len(lines) // 3 : 2 * len(lines) // 3]
    page.open(daemon)
    with socket.create_connection(("127.0.0.1", daemon.mrd_port)) as scanner:
        scanner.sendall(b"".join([header, *first]))
        page.find("#panes canvas")
        scanner.sendall(b"".join(second))
        page.find("#axes output", "of 2")
        assert page.shows("#job-state.running") and not page.shows("#downloads .result:enabled")
        scanner.sendall(first[0] + close)
        page.find("#job-state", "Failed")
        assert page.all("#panes canvas") == []


def test_failures_are_explained_and_text_stays_text(page, daemon, scan):
    job = daemon.wait(daemon.submit(scan[: len(scan) // 2], label=HOSTILE))
    page.open(daemon, job)
    assert job["error"]["message"][1:] in page.find("#messages", "The file is damaged").text
    page.find("#jobs a", "Failed")
    assert page.texts("#job-title") == [HOSTILE] == page.texts("#jobs [aria-current=true] .cut")[:1]

    drop(page, "<b>notes.txt", b"not a scan at all")
    reason = daemon.post(b"not a scan at all").json()["detail"]
    assert reason[1:] in page.find("#uploads", "<b>notes.txt was not accepted").text
    assert page.all("b, #columns img") == []

    page.resize(360, 700)
    assert page.script("return document.documentElement.scrollWidth") <= 360
    page.resize(0, 0)


def test_the_page_outlives_the_daemon(page, start_daemon, scan):
    daemon = start_daemon()
    page.open(daemon)
    page.find("#connection", "Live")
    daemon.kill(signal.SIGKILL)
    page.find("#offline", "may be out of date")
    drop(page, "scan.mrd", scan)
    retry = page.find("#uploads button", "Try again")

    daemon.start().run(scan, label="unannounced", method="zero-filled")
    page.find("#jobs a", "unannounced")
    assert not page.shows("#offline")
    retry.click()
    until(lambda: len(page.all("#jobs .done")) == 2)


def test_the_list_comes_a_page_at_a_time(page, start_daemon):
    daemon = start_daemon()
    tiny = scans.make((8, 8), coils=1).stream()
    ids = [daemon.run(tiny)["id"] for _ in range(52)]
    page.open(daemon)
    page.find("#filter", "Done (52)")
    older = page.find("#older")
    assert len(page.all("#jobs a")) == 50
    older.click()
    page.find("#page", "Page 2")
    assert [row.get_dom_attribute("href") for row in page.all("#jobs a")] == [
        f"#{ids[1]}",
        f"#{ids[0]}",
    ]
    Select(page.find("#filter")).select_by_value("failed")
    page.find("#no-jobs", "No such jobs")


def test_a_token_is_asked_for_and_its_role_kept_to(page, start_daemon, scan, tmp_path):
    submit, read, tokens = "s" * 16, "r" * 16, tmp_path / "tokens"
    tokens.write_text(f"submit {submit}\nread {read}\n")
    certificate, key = certify(tmp_path, "daemon", "IP:127.0.0.1")
    flags = "--token-file", tokens, "--tls-certificate", certificate, "--tls-key", key
    daemon = start_daemon(*flags, token=submit, tls=ssl.create_default_context(cafile=certificate))
    page.open(daemon)
    page.find("#token").send_keys("wrong", Keys.ENTER)
    page.find("#wrong-token")
    page.find("#token").send_keys(submit, Keys.ENTER)
    page.find("#no-jobs")
    drop(page, "scan.mrd", scan)
    page.find("#jobs a", "Done in")

    page.find("#sign-out").click()
    page.find("#token").send_keys(read, Keys.ENTER)
    page.find("#read-only")
    page.find("#panes canvas")
    assert not page.shows("#upload, #delete")

    tokens.write_text(f"submit {submit}\n")
    daemon.process.send_signal(signal.SIGHUP)
    page.find("#token")
    assert page.all("#jobs a, #panes canvas") == []


def test_each_node_of_a_cluster_is_shown(page, start_daemon, tmp_path):
    with contextlib.closing(Broker(tmp_path).start()) as broker:
        front = start_daemon("--nats", broker.url, "--node-name", "front", "--workers", 0)
        worker = start_daemon("--nats", broker.url, "--node-name", "<b>work", "--workers", 3)
        await_link(front, worker)
        page.open(front)
        page.find("#broker", "2 nodes")
        rows = [row.text for row in page.all("#nodes tr")]
        assert rows[0].startswith("<b>work 0 of 3") and rows[1].startswith("front this one 0 of 0")
        broker.kill()
        page.find("#broker", "No broker")
