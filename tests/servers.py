"""Real servers for the tests, each a process of its own on loopback: S3, and a standalone Spark cluster."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3

from foretell import launcher
from foretell.resources import ROOT

HOST = "127.0.0.1"
QUICK_JVM = "-XX:TieredStopAtLevel=1"  # on small data, its optimising compiler only takes a core
KEY, SECRET = "AKIAFORETELLTESTS", "a-secret-that-must-not-show"

# Runs in each Python worker of the cluster. It is what a machine of one's own would be.
_BLINKERS = """
import os, sys
def refuse(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith({hidden!r}):
        raise FileNotFoundError(f"a worker cannot see {{arguments[0]}}")
sys.addaudithook(refuse)
"""


def _free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _await(port):
    for _ in range(1200):
        with suppress(ConnectionError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def _running(command, log=os.devnull, **options):
    with Path(log).open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, **options)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def s3():
    port = _free_port()
    with _running([sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(port)]):
        _await(port)
        yield {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def client(variables):
    """One that shares no code with ours."""
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    return boto3.client("s3", "us-east-1", endpoint_url=variables["AWS_ENDPOINT_URL"], **keys)


def new_bucket(variables):
    client(variables).create_bucket(Bucket=(name := f"b{secrets.token_hex(6)}"))
    return name


def plain_environment():
    """Without what the launcher or another test has set."""
    ours = ("PYTHONPATH", "SPARK_", "PYSPARK_", "AWS_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"SPARK_LOCAL_IP": HOST, "SPARK_SUBMIT_OPTS": QUICK_JVM, "AWS_EC2_METADATA_DISABLED": "true"}


@contextmanager
def cluster(folder, hidden):
    """Yield the URL of a master with two workers. Those see neither the checkout, `hidden`, nor each other's files."""
    spark, port, homes = launcher.environment(), _free_port(), [folder / "one", folder / "other"]
    variables = plain_environment() | {name: spark[name] for name in ("SPARK_HOME", "JAVA_HOME")}
    variables |= {"SPARK_DAEMON_MEMORY": "256m", "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM}
    variables["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"

    def daemon(kind, *options):
        program = [f"{spark['SPARK_HOME']}/bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        return [*program, "--host", HOST, "--webui-port", "0", *options]

    with ExitStack() as running:
        master = daemon("master.Master", "--port", str(port))
        running.enter_context(_running(master, folder / "master.log", env=variables, cwd=folder))
        _await(port)
        for home in homes:
            (home / "tmp").mkdir(parents=True)
            unseen = [*(ROOT / name for name in ("lib", "conf", "schemas", "tests")), hidden, *{*homes} - {home}]
            (home / "sitecustomize.py").write_text(_BLINKERS.format(hidden=tuple(map(str, unseen))))
            own = dict.fromkeys(["TMPDIR", "SPARK_LOCAL_DIRS", "HOME"], str(home / "tmp")) | {"PYTHONPATH": str(home)}
            worker = daemon("worker.Worker", "-c", "1", "-m", "1g", "-d", home / "apps", f"spark://{HOST}:{port}")
            running.enter_context(_running(worker, home / "worker.log", env=variables | own, cwd=home))
        yield f"spark://{HOST}:{port}"
