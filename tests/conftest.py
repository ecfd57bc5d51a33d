import os

import pytest
from hypothesis import settings

import servers
from foretell import launcher, session
from foretell.run import Run
from foretell.settings import load
from foretell.summary import Summary

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The two longest files start first, one on each core."""
    items.sort(key=lambda item: item.path.name not in ("test_cluster.py", "test_launcher.py"))


@pytest.fixture(scope="session")
def spark():
    os.environ["SPARK_SUBMIT_OPTS"] = servers.QUICK_JVM
    os.environ.update(launcher.environment(), PYSPARK_SUBMIT_ARGS="--master local[2] pyspark-shell")
    started = session.start()
    del os.environ["PYSPARK_SUBMIT_ARGS"]
    yield started
    started.stop()


@pytest.fixture(scope="session")
def s3():
    """The settings of an S3 server on loopback, which `bucket` makes this process use."""
    with servers.s3() as variables:
        yield variables


@pytest.fixture
def bucket(s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    return servers.new_bucket(s3)


@pytest.fixture
def new_run(spark, tmp_path):
    """Makes a Run on the test's own store, from KEY=VALUE settings."""

    def make(*assignments, date=None, force=False):
        return Run(load(None, assignments), str(tmp_path / "store"), date, force, Summary())

    return make
