"""The HTTP API, against docs/api.md and the daemon's own OpenAPI document."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

import scans
from service import ENDLESS, Reply, until

SCAN = scans.make(slices=2).stream()
UNDERSAMPLED = scans.make(acceleration=2).stream()
NO_SUCH_JOB = "/v1/jobs/" + "0" * 16


@pytest.fixture(scope="module")
def done(daemon):
    return daemon.run(SCAN, undersample="uniform:2")["id"]


@pytest.fixture(scope="module")
def api(daemon):
    return daemon.get("/v1/openapi.json")


def validate(api, schema, value):
    jsonschema.Draft202012Validator({**schema, "components": api["components"]}).validate(value)


def check(api, template, method, reply):
    responses = api["paths"][template][method]["responses"]
    problem = api["components"]["responses"]["Problem"]
    described = problem if reply.status >= 400 else responses[str(reply.status)]
    if not reply.body:
        assert "content" not in described
    elif schema := described["content"][reply.headers.get_content_type()].get("schema"):
        validate(api, schema, reply.json())


def assert_problem(reply, status, code, naming=""):
    assert reply.headers["Content-Type"] == "application/problem+json"
    problem = reply.json()
    assert (reply.status, problem["status"], problem["code"]) == (status, status, code), problem
    assert naming in problem["detail"]


def test_every_get_answers_as_described(daemon, api, done):
    for template in api["paths"].keys() - {"/v1/events", "/v1/jobs/{id}/cancel"}:
        reply = daemon.request("GET", template.format(id=done, n=1))
        assert reply.status == 200, (template, reply.body)
        check(api, template, "get", reply)
        if "{id}" in template:
            reply = daemon.request("GET", template.format(id="0" * 16, n=0))
            assert_problem(reply, 404, "not_found")
            check(api, template, "get", reply)


def test_a_job_is_as_described_in_every_state(daemon, api):
    replies = [daemon.post(UNDERSAMPLED, **ENDLESS) for _ in range(3)]
    ids = [reply.json()["id"] for reply in replies]
    assert replies[0].headers["Location"] == f"/v1/jobs/{ids[0]}"
    check(api, "/v1/jobs", "post", replies[0])
    check(api, "/v1/jobs", "get", daemon.request("GET", "/v1/jobs?limit=1000"))
    assert [daemon.job(each)["state"] for each in ids] == ["running", "running", "queued"]
    assert_problem(daemon.request("GET", f"/v1/jobs/{ids[2]}/result.h5"), 409, "conflict", "queued")
    assert daemon.get(f"/v1/jobs/{ids[2]}/images")["images"] == []
    for each in ids:
        cancelled = daemon.request("POST", f"/v1/jobs/{each}/cancel")
        check(api, "/v1/jobs/{id}/cancel", "post", cancelled)
    check(api, "/v1/jobs/{id}", "delete", daemon.request("DELETE", f"/v1/jobs/{ids[0]}"))

    failed = daemon.wait(daemon.submit(SCAN[:-1000]))
    assert failed["error"]["code"] == "malformed"
    validate(api, api["components"]["schemas"]["Job"], failed)


def test_openapi_has_every_option(daemon, api, done):
    described = {each["name"] for each in api["paths"]["/v1/jobs"]["post"]["parameters"]}
    assert described == {"Idempotency-Key", *daemon.job(done)["options"]}


def test_the_upload_is_kept_whatever_its_framing(daemon):
    pieces = (SCAN[start : start + 5000] for start in range(0, len(SCAN), 5000))
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    job = daemon.wait(daemon.post(pieces, form).json()["id"])
    assert (job["state"], job["input_bytes"]) == ("done", len(SCAN))
    assert daemon.get(f"/v1/jobs/{job['id']}/input") == SCAN


def test_a_connection_serves_many_requests(daemon, done):
    connection, ports = daemon.connect(), set()
    for method, path in (("GET", NO_SUCH_JOB), ("HEAD", "/"), ("GET", f"/v1/jobs/{done}/input")):
        connection.request(method, path)
        connection.getresponse().read()
        ports.add(connection.sock.getsockname())
    assert len(ports) == 1


@pytest.mark.parametrize(
    "request_line, status, code, naming",
    [
        ("POST /v1/jobs?metod=fast", 400, "bad_option", "metod"),
        ("POST /v1/jobs?method=slow", 400, "bad_option", "method"),
        ("POST /v1/jobs?method=fast&method=paper", 400, "bad_option", "method"),
        ("POST /v1/jobs?label=a%00b", 400, "bad_option", "label"),
        ("POST /v1/jobs?label=%ff", 400, "bad_option", "label"),
        ("POST /v1/jobs", 415, "unknown_format", "empty"),
        ("GET /v1/jobs?state=finished", 400, "bad_option", "state"),
        ("GET /v1/jobs?limit=0", 400, "bad_option", "limit"),
        ("GET /v1/jobs?after=x", 400, "bad_option", "after"),
        ("GET /v1/jobs?%ff=1", 400, "bad_option", "unknown"),
        ("GET /v1/jobs/ID?wait=soon", 400, "bad_option", "wait"),
        ("GET /v1/jobs/ID/images?view=side", 400, "bad_option", "view"),
        ("GET /v1/jobs/ID/images/0.png?window=0", 400, "bad_option", "window"),
        ("GET /v1/jobs/ID/images/2", 404, "not_found", ""),
        ("GET /v1/jobs/ID/images/0?view=kspace", 404, "not_found", "kspace"),
        ("GET /v1/jobs/ID/images/../input", 404, "not_found", ""),
        ("GET /v1/jobs/ID/result.zip", 404, "not_found", "result.h5"),
        ("GET /v1/jobs/../jobs.sqlite", 404, "not_found", ""),
        ("POST /v1/jobs/ID/cancel", 409, "conflict", "done"),
        ("PUT /v1/jobs", 405, "method_not_allowed", "GET, POST"),
    ],
)
def test_errors_name_their_cause(daemon, done, request_line, status, code, naming):
    method, path = request_line.replace("ID", done).split()
    assert_problem(daemon.request(method, path), status, code, naming)


def test_a_client_that_sends_everything_first_still_sees_the_refusal(daemon):
    assert_problem(daemon.post(bytes(20 << 20), metod="fast"), 400, "bad_option", "metod")


def test_refused_and_cut_off_uploads_leave_nothing(daemon):
    before = daemon.stored()
    assert_problem(daemon.post(b"%PDF-1.4 and so on"), 415, "unknown_format")
    connection = daemon.begin_upload(SCAN, 5000)
    until(lambda: daemon.stored() - before)
    connection.close()
    until(lambda: daemon.stored() <= before)


def test_listing_pages_through_every_job_once(start_daemon):
    daemon = start_daemon("--workers", 1)
    ids = [daemon.run(SCAN)["id"] for _ in range(3)]
    ids += [daemon.submit(UNDERSAMPLED, **ENDLESS) for _ in range(4)]
    daemon.cancel(ids[5])

    def listed(query):
        page = {"next": ""}
        while page["next"] is not None:
            page = daemon.get(f"/v1/jobs?limit=2&after={page['next']}&{query}")
            yield from (ids.index(job["id"]) for job in page["jobs"])

    assert list(listed("state=")) == [6, 5, 4, 3, 2, 1, 0]
    assert list(listed("state=done")) == [2, 1, 0]
    assert list(listed("state=queued,cancelled")) == [6, 5, 4]
    counts = daemon.get("/v1/metrics")["jobs"]
    assert counts == {"queued": 2, "running": 1, "done": 3, "failed": 0, "cancelled": 1}


def test_uploads_under_one_key_make_one_job(daemon):
    key, before = {"Idempotency-Key": "race"}, daemon.stored()
    unfinished = [daemon.begin_upload(SCAN, -1, key) for _ in range(4)]

    def finish(connection):
        connection.send(SCAN[-1:])
        return Reply(connection.getresponse()).json()["id"]

    ids = set(ThreadPoolExecutor(4).map(finish, unfinished))
    assert ids == {daemon.post(SCAN, key).json()["id"]} == daemon.stored() - before


def test_a_key_never_gives_another_scans_job(daemon):
    key = {"Idempotency-Key": "once"}
    late = daemon.begin_upload(UNDERSAMPLED, -1, key)
    first = daemon.post(SCAN, key).json()["id"]
    late.send(UNDERSAMPLED[-1:])
    assert_problem(Reply(late.getresponse()), 409, "conflict", first)
    for other in (UNDERSAMPLED, SCAN[:-2], SCAN + b"\0"):
        assert_problem(daemon.post(other, key), 409, "conflict", "another file")
    assert_problem(daemon.post(SCAN, key, seed=7), 409, "conflict", "other options")
    assert daemon.request("DELETE", f"/v1/jobs/{first}").status == 204
    assert daemon.post(SCAN, key).json()["id"] != first


def test_events_follow_a_job_from_upload_to_deletion(daemon, api):
    connection = daemon.connect()
    connection.request("GET", "/v1/events")
    stream = connection.getresponse()
    assert stream.headers["Content-Type"] == "text/event-stream"
    job_id = daemon.run(SCAN, label="one\n\ndata: two")["id"]
    daemon.request("DELETE", f"/v1/jobs/{job_id}")

    states = []
    while (line := stream.readline()) != b"event: deleted\n":
        if line.startswith(b"data: ") and (job := json.loads(line[6:]))["id"] == job_id:
            validate(api, api["components"]["schemas"]["Job"], job)
            states.append(job["state"])
    assert list(dict.fromkeys(states)) == ["queued", "running", "done"]
    assert json.loads(stream.readline()[6:]) == {"id": job_id}
    connection.close()


def test_prometheus_agrees_with_the_json(daemon, done):
    text, figures = daemon.get("/metrics").decode(), daemon.get("/v1/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    samples = dict(re.findall(r"^hssrecon_(\S+) (\S+)$", text, re.MULTILINE))
    assert int(samples['jobs{state="done"}']) == figures["jobs"]["done"] > 0
    assert int(samples["job_latency_seconds_count"]) == sum(figures["throughput"]["by_minute"])
    assert 0 < figures["latency_seconds"]["p50"] <= figures["latency_seconds"]["p99"]


def test_a_label_stays_text_and_patients_stay_unnamed(start_daemon):
    daemon = start_daemon("--log-level", "debug")
    label = "<b>\"Zoë's\" & %s\\\r\nForged: 1\n<3>"
    job_id = daemon.run(SCAN, label=label)["id"]
    daemon.restart()
    assert daemon.job(job_id)["options"]["label"] == label
    assert "Forged" not in str(daemon.request("GET", f"/v1/jobs/{job_id}/result.h5").headers)
    public = daemon.log + daemon.get("/metrics").decode() + str(daemon.get("/v1/metrics"))
    assert "Forged" not in public
    assert scans.PATIENT not in public + str(daemon.get("/v1/jobs"))
