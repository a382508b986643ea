"""The MRD protocol on TCP, as scanners and other projects' clients speak it."""

import json
import socket
import struct
import subprocess

import numpy as np
import pytest
import scans
from scans import CLOSE, text_message
from service import BUILD, PATIENCE, until

LISTEN = "--mrd-listen", "127.0.0.1:0"
SCAN = scans.make(slices=3)
HEADER, *ACQUISITIONS, _ = SCAN.messages()
PER_SLICE = len(ACQUISITIONS) // 3
SPARSE = scans.make(acceleration=2)


def config_name(name):
    return struct.pack("<H1024s", 1, name.encode())


def query(text, correlation=0):
    return struct.pack("<HQQQ", 6, 0, correlation, len(text)) + text.encode()


def waveform(samples=5, channels=2):
    return struct.pack("<H28xHH8x", 1026, samples, channels) + bytes(4 * samples * channels)


class Client:
    """Like Gadgetron's client, it knows only some messages, and fails on any other."""

    def __init__(self, daemon, *messages, source="127.0.0.1"):
        address = ("127.0.0.1", daemon.mrd_port)
        self.socket = socket.create_connection(address, PATIENCE, (source, 0))
        self.input = self.socket.makefile("rb")
        self.images, self.texts, self.responses = [], [], []
        self.send(*messages)

    def send(self, *messages):
        if messages:
            self.socket.sendall(b"".join(messages))
        return self

    def unpack(self, layout):
        return struct.unpack(layout, self.input.read(struct.calcsize(layout)))

    def receive(self):
        """Reads one message, and returns whether more may follow."""
        (identifier,) = self.unpack("<H")
        if identifier == 1022:
            self.images.append(scans.read_image(self.input.read))
        elif identifier == 5:
            self.texts.append(self.input.read(*self.unpack("<I")).decode())
            assert self.texts[-1][:4] in ("ERR ", "WRN ")
        elif identifier == 7:
            correlation, length = self.unpack("<QQ")
            self.responses.append((correlation, self.input.read(length).decode()))
        else:
            assert identifier == 4
        return identifier != 4

    def finish(self):
        while self.receive():
            pass
        assert self.input.read() == b""
        self.drop()
        return self

    def drop(self):
        self.input.close()
        self.socket.close()

    @property
    def errors(self):
        return [text for text in self.texts if text.startswith("ERR")]

    def error(self):
        (text,) = self.finish().errors
        return text

    def check(self, scan=SCAN, tolerance=0.02):
        assert not self.finish().errors
        for image, truth in zip(self.images, scan.truth, strict=True):
            assert scans.error(image.data, truth, fit_scale=True) < tolerance
        return self


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    return start_module_daemon("--workers", 2, *LISTEN)


def jobs(daemon):
    return daemon.get("/v1/jobs")["jobs"]


def new_job(daemon, earlier):
    known = {job["id"] for job in earlier}
    return until(lambda: [job for job in jobs(daemon) if job["id"] not in known])[0]["id"]


def test_the_port_is_off_by_default(start_daemon):
    assert start_daemon().mrd_port is None


def test_a_connection_is_an_ordinary_durable_job(start_daemon):
    daemon = start_daemon(*LISTEN)
    client = Client(daemon, config_name("default.xml"), SPARSE.stream()).check(SPARSE, 0.1)
    daemon.kill()
    (job,) = jobs(daemon.start())
    assert (job["state"], job["source"], job["options"]["method"]) == ("done", "mrd", "fast")
    for job_id in (job["id"], daemon.run(SPARSE.stream())["id"]):
        (stored,) = scans.read_images(daemon.get(f"/v1/jobs/{job_id}/result.mrd"))
        assert scans.error(client.images[0].data, stored.data) < 1e-4
        assert client.images[0].head["matrix_size"].tolist() == [48, 40, 1]


def test_gadgetrons_client_with_a_noise_dependency(daemon):
    scan = scans.make(noise_lines=8)
    noise = scans.Scan(scan.header, scan.readouts[:8], scan.truth[:0], [])
    scan.header["measurementInformation"]["measurementID"] = "45407_1_2_99"
    Client(daemon, config_name("default_measurement_dependencies.xml"), noise.stream()).check(noise)

    summary = (
        "<gadgetronStreamConfiguration><gadget><classname>NoiseSummaryGadget</classname>"
        "<property><name>noise_file</name><value>GadgetronNoiseCovarianceMatrix_45407_1_2_99"
        "</value></property></gadget></gadgetronStreamConfiguration>"
    )
    earlier = jobs(daemon)
    asker = Client(daemon, text_message(2, summary), CLOSE).finish()
    assert asker.texts == asker.images == [] and jobs(daemon) == earlier

    scan.header["measurementInformation"] |= {
        "measurementID": "45407_1_2_100",
        "measurementDependency": {"dependencyType": "Noise", "measurementID": "45407_1_2_99"},
    }
    client = Client(daemon, config_name("default.xml"), text_message(3, scan.xml()))
    for readout in scan.readouts[8:]:
        client.send(waveform(), readout.message())
    client.send(CLOSE).check(scan)
    assert jobs(daemon)[0]["noise"]["source"] == "dependency"


def test_queries_are_answered(daemon):
    names = "gadgetron::version", "gadgetron::info", "ismrmrd::version", "gadgetron::cuda::devices"
    client = Client(daemon)
    for number, name in enumerate(names):
        client.send(query(name, number)).receive()
    numbers, answers = zip(*client.send(CLOSE).finish().responses)
    assert numbers == (0, 1, 2, 3) and all(answers) and not client.texts
    assert answers[0] == daemon.get("/v1/metrics")["version"] and answers[2].startswith("1.")


def test_a_config_name_or_json_chooses_the_method(daemon):
    header, *rest = SPARSE.messages(SPARSE.xml() + b"\0")
    assert Client(daemon, config_name("zero-filled"), header, *rest).finish().images
    assert jobs(daemon)[0]["options"]["method"] == "zero-filled"

    parameters = {"config": "zero-filled", "priority": "urgent", "sendOriginal": "False"}
    text = text_message(5, json.dumps({"version": "1.1.0", "parameters": parameters}) + "\0")
    client = Client(daemon, config_name("invertcontrast"), header, text, *rest).finish()
    options = jobs(daemon)[0]["options"]
    assert (options["method"], options["priority"]) == ("zero-filled", "urgent")
    assert client.images and not client.errors and "sendOriginal" in client.texts[-1]


def test_messages_may_be_split_anywhere(daemon):
    stream = config_name("fast") + SCAN.stream()
    client = Client(daemon)
    client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(stream), 2000))
    for start, end in zip([0, 1, *cuts], [1, *cuts, len(stream)]):
        client.send(stream[start:end])
    client.socket.shutdown(socket.SHUT_WR)
    client.check()


def test_a_slice_comes_back_while_the_scan_goes_on(daemon):
    client = Client(daemon, HEADER, *ACQUISITIONS[:PER_SLICE])
    client.receive()
    assert len(client.images) == 1
    client.send(*ACQUISITIONS[PER_SLICE:], CLOSE).check()


def test_the_flag_alone_does_not_start_a_slice(daemon):
    scan = scans.make(averages=2)
    half = len(scan.readouts) // 2
    scan.readouts[half - 1]["flags"] |= scans.flag(scans.LAST_IN_SLICE)
    header, *rest = scan.messages()
    client = Client(daemon, header, *rest[:half])
    daemon.run(SCAN.stream())
    client.send(query("gadgetron::version")).receive()
    assert not client.images
    client.send(*rest[half:]).check(scan)


def test_more_of_a_started_slice_fails_the_job(daemon):
    client = Client(daemon, HEADER, *ACQUISITIONS[:PER_SLICE])
    client.receive()
    text = client.send(ACQUISITIONS[3], *ACQUISITIONS[PER_SLICE:], CLOSE).error()
    job = jobs(daemon)[0]
    assert job["state"] == "failed" and job["error"]["message"] in text and job["id"] in text
    assert "slice" in text


@pytest.mark.parametrize("ending", [CLOSE, b""])
def test_the_result_outlives_a_client_that_drops_after_its_data(daemon, ending):
    earlier = jobs(daemon)
    Client(daemon, *list(SPARSE.messages())[:-1], ending).drop()
    job = daemon.wait(new_job(daemon, earlier))
    (image,) = scans.read_images(daemon.get(f"/v1/jobs/{job['id']}/result.mrd"))
    assert scans.error(image.data, SPARSE.truth) < 0.1


@pytest.mark.parametrize("ending", [b"", ACQUISITIONS[-1][:500]], ids=["between", "within"])
def test_a_scan_that_is_cut_off_leaves_nothing(daemon, ending):
    earlier = jobs(daemon)
    client = Client(daemon, HEADER, *ACQUISITIONS[:-5], ending)
    job_id = new_job(daemon, earlier)
    assert (daemon.state_dir / "jobs" / job_id).exists()
    client.drop()
    until(lambda: jobs(daemon) == earlier and not (daemon.state_dir / "jobs" / job_id).exists())


def test_cancel_reaches_the_client(daemon):
    earlier = jobs(daemon)
    client = Client(daemon, HEADER, ACQUISITIONS[0])
    daemon.request("POST", f"/v1/jobs/{new_job(daemon, earlier)}/cancel")
    client.receive()
    assert "cancelled" in client.send(*ACQUISITIONS[1:], CLOSE).error()


DATA = b"".join(ACQUISITIONS)
SPIRAL = text_message(3, SCAN.xml().replace(b"cartesian", b"spiral"))
BAD_STREAMS = {
    "spiral": SPIRAL + DATA,
    "XML": text_message(3, "<ismrmrdHeader><") + DATA,
    "before the XML header": DATA,
    "second XML header": HEADER + DATA + HEADER,
    "no acquisitions": HEADER,
    "compress": HEADER + SCAN.readouts[0].copy(flags=scans.flag(53)).message(),
    "999": HEADER + struct.pack("<H", 999) + bytes(16 << 20),
    "version 2": b"yardl" + bytes(100),
    "too_large": struct.pack("<HI", 3, 2**32 - 1),
    "priority": HEADER + text_message(5, '{"priority": "soon"}') + DATA,
}


@pytest.mark.parametrize("cause", BAD_STREAMS)
def test_an_error_is_text_then_close_once_the_input_is_drained(daemon, cause):
    assert cause in Client(daemon, BAD_STREAMS[cause], CLOSE).error()
    assert scans.PATIENT not in daemon.log


def test_stalled_clients_hold_nobody_up(daemon):
    stalled = [Client(daemon, HEADER, ACQUISITIONS[0]) for _ in range(40)]
    Client(daemon, SCAN.stream()).check()
    daemon.run(SCAN.stream())
    for client in stalled:
        client.drop()
    until(lambda: not daemon.get("/v1/jobs?state=queued,running")["jobs"])


def test_silent_and_deaf_clients_are_given_up(start_daemon):
    daemon = start_daemon(*LISTEN, "--mrd-idle-timeout", 1, "--mrd-connections", 1)
    assert "silent" in Client(daemon, HEADER, ACQUISITIONS[0][:400]).error()

    large = scans.make((64, 64), 1, slices=4)
    large.encoding["reconSpace"]["matrixSize"] |= {"x": 1024, "y": 1024}
    deaf = Client(daemon, large.stream())
    job = daemon.wait(new_job(daemon, []))
    assert job["state"] == "done", job
    until(lambda: not Client(daemon, CLOSE).finish().errors)
    deaf.drop()
    assert len(daemon.get(f"/v1/jobs/{job['id']}/images")["images"]) == 4


def test_connections_are_bounded_and_idle_ones_give_way(start_daemon):
    daemon = start_daemon(*LISTEN, "--mrd-connections", 2)
    idle = Client(daemon)
    scanners = [Client(daemon, HEADER, ACQUISITIONS[0]) for _ in range(2)]
    assert "mrd-connections" in idle.error()
    until(lambda: len(jobs(daemon)) == 2)
    assert "mrd-connections" in Client(daemon, SCAN.stream()).error()
    scanners[0].send(*ACQUISITIONS[1:], CLOSE).check()

    daemon.stop()
    while scanners[1].receive():
        pass
    assert "stopping" in scanners[1].errors[0]
    scanners[1].drop()
    assert [job["state"] for job in jobs(daemon.start())] == ["done"]


def test_only_listed_peers_get_in(start_daemon):
    daemon = start_daemon(*LISTEN, "--mrd-allow", "127.0.0.4/31")
    Client(daemon, SCAN.stream(), source="127.0.0.5").check()
    assert "mrd-allow" in Client(daemon, source="127.0.0.6").error()
    assert "127.0.0.6" in daemon.log


def test_off_loopback_it_needs_a_list_of_peers(tmp_path):
    command = [BUILD / "hssrecond", "--listen", "127.0.0.1:0", "--state-dir", tmp_path / "state"]
    command += ["--mrd-listen", "0.0.0.0:0"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert run.returncode != 0 and "mrd-allow" in run.stderr
