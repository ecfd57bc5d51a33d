"""`weather download`, against a server of the test's own on the loopback interface."""

import datetime
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from foretell import inputs, tables
from foretell.errors import InputError, UsageError
from foretell.weather import download, steps

ID, OTHER = "USW00000001", "USW00000002"
DAYS = datetime.date(2021, 1, 1), datetime.date(2021, 1, 2)
HEADER = b'"STATION","NAME","LATITUDE","LONGITUDE","ELEVATION","DATE","TMAX","TMAX_ATTRIBUTES"\n'
ANSWER = HEADER + (
    b'"USW00000001","TOWN, OH US","40.1","-83.1","275.8","2021-01-01","3.9",",,W"\n'
    b'"USW00000001","TOWN, OH US","40.1","-83.1","275.8","2021-01-02","30.0",",S,W"\n'
)


class Service(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.queries.append(dict(parse_qsl(urlsplit(self.path).query)))
        reply = self.server.replies.pop(0)
        if reply == "silence":
            self.server.finished.wait()
            return
        status, body = (reply, b"no") if isinstance(reply, int) else (200, ANSWER if reply == "cut short" else reply)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "7")
        self.end_headers()
        self.wfile.write(body[:-30] if reply == "cut short" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as started:
        started.queries, started.waits, started.finished = [], [], threading.Event()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "sleep", started.waits.append)
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        yield started
        started.finished.set()
        started.shutdown()


@pytest.fixture
def run(server, new_run):
    return new_run(f"weather.download_url=http://127.0.0.1:{server.server_port}/v1", "weather.download_timeout=2")


def test_what_is_downloaded_can_be_ingested(server, run):
    server.replies = [ANSWER, HEADER]
    fetched = steps.download(run, [f"ghcnd:{ID.lower()},{OTHER}", ID], *DAYS)
    asked = {"dataset": "daily-summaries", "startDate": "2021-01-01", "endDate": "2021-01-02", "units": "metric"}
    assert [query["stations"] for query in server.queries] == [ID, OTHER]
    assert (asked | {"includeAttributes": "true"}).items() <= server.queries[0].items()
    assert fetched.manifest.counts == {"stations": 1, "days": 2, "empty": 1}

    data = steps.ingest(run, inputs.list_files([str(fetched["files"])], without=[run.store.root]))
    assert tables.read(data["observations"])["tmax"].to_pylist() == [3.9]
    assert tables.read(data["stations"])["name"].to_pylist() == ["TOWN, OH US"]


def test_passing_failures_are_tried_again_after_longer_waits(server, run):
    server.replies = [503, "silence", "cut short", 429, ANSWER]
    assert (steps.download(run, [ID], *DAYS)["files"] / f"{ID}.csv").read_bytes() == ANSWER
    assert server.waits == [1, 2, 4, 7]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([500] * 5, r"5 tries\): HTTP 500"),
        ([400], r"1 try\): HTTP 400"),
        ([b"<html>Down for maintenance</html>"], "maintenance"),
        ([b""], "no data"),
    ],
)
def test_a_lasting_failure_publishes_nothing(server, run, replies, cause):
    server.replies = list(replies)
    with pytest.raises(InputError, match=cause):
        steps.download(run, [ID], *DAYS)
    assert len(server.queries) == len(replies)
    assert run.store.latest("weather/download") is None


@pytest.mark.parametrize(("stations", "days"), [(["Columbus"], DAYS), ([ID], DAYS[::-1])])
def test_a_wrong_request_is_never_sent(server, run, stations, days):
    with pytest.raises(UsageError):
        steps.download(run, stations, *days)
    assert not server.queries
