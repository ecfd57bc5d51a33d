"""The Spark session, with our defaults and with our code on its executors."""

import atexit
import os
import shutil
import sys
import tempfile
import tomllib
from functools import cache

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from foretell import credentials
from foretell.resources import PACKAGE, ROOT

_UNPACKED = "foretell-code"


def in_process(master: object) -> bool:
    """Whether the driver's JVM runs the tasks itself."""
    return str(master).partition("[")[0] == "local"


def submitted() -> SparkConf:
    """spark-submit's options, which a SparkConf sees only once the JVM is attached."""
    SparkContext._ensure_initialized()
    return SparkConf()


def running() -> SparkSession | None:
    """The program's session, even from a thread in which it is not the active one, as in Spark ML's searches."""
    try:
        spark = SparkSession.active()
    except PySparkRuntimeError:
        return None
    return spark if spark.sparkContext._jsc else None  # its context may have been stopped


def start() -> SparkSession:
    spark = running() or _new()
    # These travel with each task. As spark.executorEnv they would show in Spark's UI and in a pod's description.
    spark.sparkContext.environment.update(credentials.for_tasks())
    _ship(spark.sparkContext)
    return spark


def _new() -> SparkSession:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    conf = submitted()
    master = str(conf.get("spark.master", "local[*]"))
    defaults = tomllib.loads((ROOT / "conf/spark.toml").read_text(encoding="utf-8"))
    for key, value in (defaults["always"] | (defaults["local"] if master.startswith("local") else {})).items():
        conf.setIfMissing(key, value)
    if "log4j2.configurationFile" not in os.environ.get("SPARK_SUBMIT_OPTS", ""):
        conf.setIfMissing("spark.log.level", "FATAL")  # started without the launcher
    return SparkSession.builder.config(conf=conf).getOrCreate()


@cache
def _ship(context: SparkContext) -> None:
    """Workers import from a folder, where numba finds the kernels that the driver has and keeps those that it compiles.

    From a zip, it would compile them all into the user's home, which may be read-only and which nothing tidies.
    """
    if in_process(context.master):
        # A session that the program made would take the PATH's python3, which need not be the one with our packages.
        context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
        given = context.environment.get("PYTHONPATH")
        context.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [given, str(PACKAGE.parent)]))
        return
    folder = tempfile.mkdtemp(prefix="foretell-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    archive = shutil.make_archive(f"{folder}/foretell", "zip", PACKAGE.parent, PACKAGE.name)
    context.addArchive(f"{archive}#{_UNPACKED}")
    context._python_includes.append(_UNPACKED)  # type: ignore[union-attr]
