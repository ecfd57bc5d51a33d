from pathlib import Path

import pytest

from foretell import java
from foretell.errors import Failure


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def fake_java(path, version):
    program(path, f"echo '  java.home = /jdk-{version}\n  java.specification.version = {version}' >&2")


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(java, "OWN", tmp_path / "own")


def test_an_old_java_home_gives_way_to_a_recent_java_on_the_path(tmp_path, monkeypatch):
    fake_java(tmp_path / "old/bin/java", "1.8")
    fake_java(tmp_path / "bin/java", "21")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "old"))
    assert java.home() == Path("/jdk-21")


def test_a_conda_client_installs_it(tmp_path):
    fake_java(tmp_path / "package/bin/java", "17")
    program(tmp_path / "bin/mamba", f'echo "$@" > {tmp_path}/asked; /bin/cp -r {tmp_path}/package "$5"')
    assert java.home() == Path("/jdk-17")
    assert "--channel conda-forge openjdk=17" in (tmp_path / "asked").read_text()


def test_otherwise_the_line_that_installs_it_is_shown(tmp_path):
    fake_java(tmp_path / "bin/java", "11")
    program(tmp_path / "bin/apt-get", "exit 1")
    with pytest.raises(Failure, match="apt-get install"):
        java.home()
