"""Find a Java that Spark can use, or install one beside the Python environment."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from foretell import console
from foretell.errors import Failure

OLDEST = 17
OWN = Path(sys.prefix) / "java"


def home() -> Path:
    given = [f"{os.environ['JAVA_HOME']}/bin/java"] if os.environ.get("JAVA_HOME") else []
    own = str(OWN / "bin/java")
    for program in [*given, "java", own]:
        if found := _home_of(program):
            return found

    client = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    install = [client or "conda", "create", "--yes", "--quiet", "--prefix", str(OWN)]
    install += ["--override-channels", "--channel", "conda-forge", f"openjdk={OLDEST}"]
    if client:
        console.say(f"Spark needs Java {OLDEST} or later. Installing conda-forge's openjdk into {OWN}.")
        subprocess.run(install, stdout=subprocess.DEVNULL, check=False)
        if found := _home_of(own):
            return found
    by_manager = {
        "apt-get": "sudo apt-get install -y default-jre-headless",
        "dnf": "sudo dnf install -y java-21-openjdk-headless",
        "brew": "brew install --cask temurin@21",
    }
    line = next((line for manager, line in by_manager.items() if shutil.which(manager)), shlex.join(install))
    raise Failure(f"Spark needs Java {OLDEST} or later, and none was found. This installs it:\n    {line}")


def _home_of(program: str) -> Path | None:
    if not shutil.which(program):
        return None
    answer = subprocess.run([program, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
    properties = dict(re.findall(r"(java\.[\w.]+) = (.*)", answer.stderr))
    recent = float(properties.get("java.specification.version", 0)) >= OLDEST
    return Path(properties["java.home"]) if recent else None
