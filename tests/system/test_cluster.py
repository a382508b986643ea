"""Several daemons and a real nats-server."""

import contextlib
import json
import random
import signal
import subprocess
import time

import pytest
import scans
from broker import Broker, await_link, itself, status
from certificates import certify
from service import BUILD, PATIENCE, until

SLICES = 8
STACK = scans.make(slices=SLICES, acceleration=2).stream()
PLANE = scans.make(acceleration=2).stream()
ENDLESS = {"method": "paper", "updates": 100000, "patience": 1000}
PASSWORD = "correct-horse-battery"


@pytest.fixture
def make_broker(tmp_path_factory):
    with contextlib.ExitStack() as brokers:

        def make(*arguments, **settings):
            broker = Broker(tmp_path_factory.mktemp("broker"), *arguments, **settings)
            brokers.callback(broker.close)
            return broker

        yield make


@pytest.fixture
def broker(make_broker):
    return make_broker().start()


@pytest.fixture
def node(make_broker, start_daemon):
    """Depends on make_broker so that nodes stop before their broker."""

    def start(url, name, workers, *flags):
        return start_daemon("--nats", url, "--node-name", name, "--workers", workers, *flags)

    return start


@pytest.fixture
def pair(broker, node):
    """A node that only takes jobs, and one with a worker."""
    nodes = node(broker.url, "owner", 0), node(broker.url, "worker", 1)
    await_link(*nodes)
    return nodes


def images(daemon, job_id):
    job = daemon.wait(job_id)
    assert job["state"] == "done", job
    return [image.data for image in scans.read_images(daemon.get(f"/v1/jobs/{job_id}/result.mrd"))]


@pytest.fixture(scope="module")
def check(daemon):
    """Asserts that a job gives the images that a lone daemon gives for the same scan."""
    known = {}

    def same(owner, job_id, scan=STACK):
        if scan not in known:
            known[scan] = images(daemon, daemon.submit(scan))
        pairs = zip(images(owner, job_id), known[scan], strict=True)
        assert max(scans.error(image, alone) for image, alone in pairs) < 1e-3

    return same


def progress(daemon, job_id):
    return daemon.job(job_id)["progress"]


def freeze_in_mid_plane(owner, worker):
    """Submits STACK, and returns its id once the worker is frozen with a plane in hand."""
    while True:
        solved = itself(owner)["planes_sent"]
        job_id = owner.submit(STACK)
        until(lambda: itself(worker)["busy"] or itself(owner)["planes_sent"] > solved)
        worker.process.send_signal(signal.SIGSTOP)
        if itself(owner)["planes_sent"] < solved + SLICES - 2:
            return job_id
        worker.process.send_signal(signal.SIGCONT)
        owner.wait(job_id)


def test_a_lone_daemon_has_no_cluster(daemon):
    assert daemon.get("/v1/metrics")["cluster"] is None


def test_two_worker_nodes_give_the_image_of_one_daemon(make_broker, node, check):
    broker = make_broker("max_payload: 8KB").start()  # so that each plane needs many chunks
    nodes = owner, *workers = [node(broker.url, name, int(name != "a")) for name in "abc"]
    await_link(*nodes)
    with broker.client() as listener:
        listener.subscribe(">")
        check(owner, owner.submit(STACK, label="secret-label"))
        traffic = b"".join(listener.messages())
    assert len(traffic) > len(STACK)
    assert not any(text.encode() in traffic for text in (scans.PATIENT, "PID-0042", "secret"))

    solved = [itself(worker)["planes_solved"] for worker in workers]
    assert min(solved) > 0 and sum(solved) == SLICES == itself(owner)["planes_sent"]
    listed = {(n["name"], n["workers"], n["self"]) for n in status(owner)["nodes"]}
    assert listed == {("a", 0, True), ("b", 1, False), ("c", 1, False)}
    consumers = {consumer["name"] for consumer in broker.stream()["consumer_detail"]}
    assert consumers == {"urgent", "normal", "batch"}
    until(broker.is_empty)


def test_reference_lines_noise_and_failures_cross_nodes(pair, check):
    owner, _ = pair
    scan = scans.make(acceleration=2, reference="separate", noise_lines=4).stream()
    check(owner, owner.submit(scan), scan)
    code, message = owner.refusal(scans.make(acceleration=2, reference="none").stream())
    assert code == "unrecoverable" and "on node worker" in message


def test_progress_priority_and_cancel_cross_nodes(broker, pair, check):
    owner, worker = pair
    long_job = owner.submit(STACK, priority="batch", **ENDLESS)
    until(lambda: itself(worker)["busy"])
    before = progress(owner, long_job)["fraction"]
    until(lambda: progress(owner, long_job)["fraction"] > before)
    check(owner, owner.submit(PLANE, priority="urgent"), PLANE)
    assert progress(owner, long_job)["planes_done"] == 0

    owner.request("POST", f"/v1/jobs/{long_job}/cancel")
    assert owner.wait(long_job)["state"] == "cancelled"
    until(lambda: not itself(worker)["busy"])
    until(broker.is_empty)


def test_a_node_solves_its_own_planes_in_place_and_can_cancel_them(broker, node, check):
    lone = node(broker.url, "lone", 1)
    check(lone, lone.submit(STACK))
    assert itself(lone)["planes_solved"] == SLICES and itself(lone)["bytes_sent"] == 0
    long_job = lone.submit(STACK, **ENDLESS)
    until(lambda: itself(lone)["busy"])
    lone.request("POST", f"/v1/jobs/{long_job}/cancel")
    until(lambda: not itself(lone)["busy"])
    until(broker.is_empty)


def test_cancel_clears_the_queue_with_no_worker(broker, node):
    owner = node(broker.url, "owner", 0)
    job_id = owner.submit(STACK)
    until(lambda: broker.tickets() and progress(owner, job_id)["stage"] == "waiting for a worker")
    owner.request("POST", f"/v1/jobs/{job_id}/cancel")
    until(broker.is_empty)


@pytest.mark.parametrize("fate", ["killed", "stopped", "revived"])
def test_losing_a_worker_in_mid_plane_loses_no_job(broker, node, pair, check, fate):
    owner, worker = pair
    job_id = freeze_in_mid_plane(owner, worker)
    if fate == "killed":
        worker.kill()
    elif fate == "stopped":
        worker.process.send_signal(signal.SIGCONT)
        worker.stop()
    node(broker.url, "relief", 1)
    check(owner, job_id)
    if fate == "revived":  # its results now come a second time
        worker.process.send_signal(signal.SIGCONT)
        check(owner, owner.submit(PLANE), PLANE)
        check(owner, job_id)
    until(broker.is_empty)


@pytest.mark.parametrize("victim", ["broker", "owner"])
def test_a_restart_in_mid_plane_loses_no_job(broker, pair, check, victim):
    owner, worker = pair
    job_id = freeze_in_mid_plane(owner, worker)
    process = broker if victim == "broker" else owner
    process.kill()
    worker.process.send_signal(signal.SIGCONT)
    until(broker.is_empty if victim == "owner" else lambda: not status(owner)["connected"])
    process.start()
    check(owner, job_id)
    until(broker.is_empty)


@pytest.mark.soak
def test_an_owner_that_hangs_does_not_tie_up_the_workers(broker, node, pair, check):
    owner, worker = pair
    job_id = freeze_in_mid_plane(owner, worker)
    owner.process.send_signal(signal.SIGSTOP)
    worker.process.send_signal(signal.SIGCONT)
    check(worker, worker.submit(PLANE), PLANE)
    until(broker.is_empty)
    owner.process.send_signal(signal.SIGCONT)
    check(owner, job_id)


def test_a_node_with_workers_goes_on_without_the_broker(make_broker, node, check):
    broker = make_broker()
    lone = node(broker.url, "lone", 1)
    assert not status(lone)["connected"] and "cannot connect" in status(lone)["error"]
    check(lone, lone.submit(PLANE), PLANE)

    broker.start()
    await_link(lone)
    job_id = lone.submit(STACK)
    broker.kill()
    check(lone, job_id)

    broker.start()
    await_link(lone)
    broker.process.send_signal(signal.SIGSTOP)
    check(lone, lone.submit(PLANE), PLANE)


def test_a_plane_waits_for_a_node_with_enough_memory(broker, node):
    owner = node(broker.url, "owner", 0)
    small = node(broker.url, "small", 1, "--memory-budget", "16M")
    job_id = owner.submit(scans.make((192, 192), 8, acceleration=2).stream(), **ENDLESS)
    until(lambda: "enough memory" in progress(owner, job_id)["stage"])
    large = node(broker.url, "large", 1)
    until(lambda: itself(large)["busy"])
    assert not itself(small)["busy"]


@pytest.mark.soak
def test_a_plane_that_kills_every_worker_fails_its_job(broker, pair, check):
    owner, worker = pair
    job_id = owner.submit(PLANE, **ENDLESS)
    deaths = 0
    while until(lambda: itself(worker)["busy"] or owner.job(job_id).get("error")) == 1:
        worker.kill()
        worker.start()
        deaths += 1
    assert deaths == 5 and owner.job(job_id)["error"]["code"] == "crashed"
    check(owner, owner.submit(PLANE), PLANE)
    until(broker.is_empty)


@pytest.mark.soak
def test_random_kills_lose_no_job(broker, node, check):
    nodes = [node(broker.url, f"node-{number}", min(number, 1)) for number in range(3)]
    chance, submitted = random.Random(0), []
    for _ in range(40):
        for owner in chance.sample(nodes, 2):
            priority = chance.choice(("urgent", "normal", "batch"))
            submitted.append((owner, owner.submit(STACK, priority=priority)))
        time.sleep(chance.uniform(0, 0.2))
        victim = chance.choice([broker, *nodes])
        victim.kill()
        victim.start()
        time.sleep(chance.uniform(0, 1))
    for owner, job_id in submitted:
        check(owner, job_id)
    until(broker.is_empty)


def test_another_version_is_refused_by_name_and_junk_is_dropped(broker, pair, check):
    owner, _ = pair
    beacon = {"id": "1", "name": "old\nnode", "version": "0.0.1", "dialect": "0.0.1-1"}
    queue = broker.stream()["config"]["subjects"][0].replace("*", "normal")
    calls = queue.replace("planes.normal", f"node.{itself(owner)['id']}")
    with broker.client() as stranger:
        for junk in (b"", b"[]", b"\xff" * 16, b"\0" * 40):
            for subject in ("hssrecon.nodes", queue, calls):
                stranger.publish(subject, junk)
        stranger.publish("hssrecon.nodes", json.dumps(beacon).encode())
    (refused,) = until(lambda: [n for n in status(owner)["nodes"] if not n["compatible"]])
    assert (refused["name"], refused["version"]) == ("old?node", "0.0.1")
    assert "node old?node is refused: its version 0.0.1" in owner.log
    check(owner, owner.submit(PLANE), PLANE)
    until(broker.is_empty)


def refusal(daemon):
    cluster = status(daemon)
    shown = daemon.log + json.dumps(daemon.get("/v1/metrics")) + daemon.get("/metrics").decode()
    assert not cluster["connected"] and cluster["error"] in daemon.log and PASSWORD not in shown
    return cluster["error"]


def test_credentials_and_tls(make_broker, node, check, tmp_path):
    server, server_key = certify(tmp_path, "server", "IP:127.0.0.1")
    client, client_key = certify(tmp_path, "client", "DNS:client")
    broker = make_broker(
        f'authorization {{ user: site, password: "{PASSWORD}" }}\n'
        f'tls {{ cert_file: "{server}", key_file: "{server_key}", ca_file: "{client}", '
        "verify: true, timeout: 30 }"
    ).start()
    identity = "--nats-certificate", client, "--nats-key", client_key
    tls = "--nats-ca", server, *identity
    url = f"tls://site:{PASSWORD}@127.0.0.1:{broker.port}"
    owner = node(url, "owner", 0, *tls)
    worker = node(broker.url, "worker", 1, "--nats-user", "site", "--nats-password", PASSWORD, *tls)
    check(owner, owner.submit(STACK))
    assert PASSWORD not in owner.log + worker.log + json.dumps(status(owner))

    assert "Authorization" in refusal(node(url.replace("@", "-not@"), "guess", 1, *tls))
    assert "SSL" in refusal(node(url, "distrusts", 1, *identity))
    assert "SSL" in refusal(node(url.replace("127.0.0.1", "localhost"), "misnamed", 1, *tls))


def test_a_token_logs_in_but_never_without_the_tls_that_was_asked_for(make_broker, node):
    broker = make_broker(f'authorization {{ token: "{PASSWORD}" }}').start()
    await_link(node(broker.url, "plain", 1, "--nats-token", PASSWORD))
    wary = node(broker.url.replace("nats:", "tls:"), "wary", 1, "--nats-token", PASSWORD)
    assert "Secure" in refusal(wary)


def test_a_broker_without_jetstream_is_named(make_broker, node):
    assert "JetStream" in refusal(node(make_broker(jetstream=False).start().url, "lone", 1))


@pytest.mark.parametrize(
    "url, flags, cause",
    [
        (f"nats://127.0.0.1:{PASSWORD}", [], "not a URL"),
        (None, ["--nats-user", "site"], "nats-password"),
        (None, ["--nats-ca", "missing.pem"], "missing.pem"),
        (None, ["--nats-credentials", "missing.creds"], "missing.creds"),
    ],
)
def test_bad_settings_stop_the_daemon(make_broker, tmp_path, url, flags, cause):
    command = [BUILD / "hssrecond", "--listen", "127.0.0.1:0", "--state-dir", tmp_path / "state"]
    command += ["--nats", url or make_broker().url, *flags]
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, cwd=tmp_path)
    assert run.returncode != 0 and cause in run.stderr and PASSWORD not in run.stderr
