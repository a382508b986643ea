"""The Python client against the real daemon."""

import pickle

import numpy as np
import pytest
import scans
from client_helpers import ENDLESS, phantom_kspace, scripted_server

import hssrecon

SCAN = scans.make(slices=2, acceleration=2)
DONE = {"id": "1", "state": "done"}


@pytest.fixture
def client(daemon):
    return hssrecon.Client(daemon.url)


def test_a_file_gives_its_images(client, tmp_path):
    (tmp_path / "scan.h5").write_bytes(SCAN.hdf5())
    images = client.reconstruct(tmp_path / "scan.h5")
    assert images.shape == (2, 1, 40, 48) and images.dtype == np.float32
    assert scans.error(images, SCAN.truth) < 0.05


def test_an_array_under_a_point_mask(client):
    kspace, image = (array.squeeze() for array in phantom_kspace((48, 40, 1)))
    mask = np.random.default_rng(0).random(image.shape) < 0.45
    mask[14:26, 18:30] = True
    ours = client.reconstruct(kspace * mask)
    assert ours.shape == image.shape and scans.error(ours, image) < 0.03
    completed = client.reconstruct(hssrecon.KSpace(kspace, mask=mask), view="kspace")
    assert np.allclose(completed[:, mask], kspace[:, mask], atol=1e-5)


def test_images_come_back_on_the_arrays_own_axes(client):
    kspace, image = phantom_kspace((20, 17, 6), coils=3)
    gains = np.arange(1, 13).reshape(2, 3, 2)
    values = np.einsum("czyx,ets->xstzcey", kspace, gains)
    images = client.reconstruct(hssrecon.KSpace(values, "xstzcey"))
    assert np.allclose(images, np.einsum("zyx,ets->xstzey", image, gains), atol=1e-3)


@pytest.mark.parametrize(
    "values, axes",
    [
        (np.ones((4, 8, 8)), ""),
        (np.ones((2, 2, 4, 8, 8), complex), ""),
        (np.ones((4, 8, 8), complex), "cyy"),
        (np.ones((4, 8, 8), complex), "cyq"),
        (np.ones((64, 64, 8), complex), ""),
        (np.ones((0, 8, 8), complex), ""),
    ],
)
def test_an_unclear_array_is_refused(values, axes):
    with pytest.raises(ValueError):
        hssrecon.KSpace(values, axes)


def test_a_jobs_life(client):
    settings = {"key": "k-1", "label": "Hüfte & Knie", "whiten": False}
    job, again = (client.submit(SCAN.stream(), **settings) for _ in range(2))
    assert job["id"] == again["id"]
    seen = []
    assert client.wait(job, progress=seen.append) == seen[-1] == client.job(job["id"])
    assert seen[-1]["options"]["label"] == "Hüfte & Knie" and not seen[-1]["options"]["whiten"]
    second = client.images(job)[1]
    assert second.header["slice"] == 1 and second.header["position"] == [0, 0, 4]
    assert "WindowWidth" in second.meta
    assert client.download(job, "images/0.png").startswith(b"\x89PNG")
    assert len(client.metrics(job)["planes"]) == 2 and client.metrics()["accepting"]
    assert job["id"] in [each["id"] for each in client.jobs("done")]
    client.delete(job)
    with pytest.raises(hssrecon.RequestError) as refusal:
        client.job(job)
    assert (refusal.value.status, refusal.value.code) == (404, "not_found")


def test_errors_carry_the_daemons_code_and_message(client):
    with pytest.raises(hssrecon.RequestError, match="metod") as refusal:
        client.submit(bytes(30 << 20), metod="fast")  # refused while it is still being sent
    assert refusal.value.code == "bad_option"
    with pytest.raises(hssrecon.JobError) as failure:
        client.reconstruct(SCAN.stream()[:-1000])
    error = pickle.loads(pickle.dumps(failure.value))
    assert client.job(error.job_id)["error"] == {"code": error.code, "message": error.message}


def test_a_time_out_leaves_the_job_and_cancel_ends_it(client):
    job = client.submit(SCAN.stream(), **ENDLESS)
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0.01)
    assert client.cancel(job)["state"] == "cancelled"
    with pytest.raises(hssrecon.JobError, match="cancelled"):
        client.wait(job)


def test_retries_keep_their_key_and_honour_retry_after():
    busy = {"code": "unavailable", "detail": "the queue is full"}
    with scripted_server(None, (429, busy, {"Retry-After": 1}), (202, DONE)) as server:
        assert hssrecon.Client(server.url).submit(b"scan") == DONE
    assert len({request.headers["Idempotency-Key"] for request in server.requests}) == 1
    assert [request.body for request in server.requests] == [b"scan"] * 3
    assert server.requests[2].time - server.requests[1].time >= 1


def test_a_daemon_that_is_not_there(start_daemon):
    gone = start_daemon()
    gone.stop()
    with pytest.raises(hssrecon.Unreachable, match="cannot reach"):
        hssrecon.Client(gone.url).metrics()


def test_jobs_follows_pages():
    pages = ({"jobs": [DONE], "next": "7"}, {"jobs": [DONE], "next": None})
    with scripted_server(*((200, page) for page in pages)) as server:
        assert list(hssrecon.Client(server.url).jobs()) == [DONE] * 2
    assert server.requests[1].path == "/v1/jobs?after=7"


@pytest.mark.parametrize("size", [(32, 48, 1), (4, 48, 10)])
def test_the_mask_comes_on_the_arrays_own_axes(client, size):
    kspace, image = phantom_kspace(size, coils=2)
    lines = scans.regular_mask(image.shape[:2], 2, 8)[..., None]
    thinned = hssrecon.KSpace(kspace, "czyx", mask=lines)
    mask = client.reconstruct(thinned, view="mask", method="zero-filled")
    assert np.array_equal(mask, np.broadcast_to(lines, image.shape))
