"""Object stores' credentials: from Spark's settings to Arrow, from the driver to the tasks, and out of messages."""

import os
import re
from collections.abc import Mapping

_FROM_SPARK = {
    "access.key": "AWS_ACCESS_KEY_ID",
    "secret.key": "AWS_SECRET_ACCESS_KEY",
    "session.token": "AWS_SESSION_TOKEN",
    "endpoint": "AWS_ENDPOINT_URL",
    "endpoint.region": "AWS_REGION",
}
_SHARED = (*_FROM_SPARK.values(), "AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION", "AWS_EC2_METADATA_DISABLED")
_ASSIGNED = re.compile(r"(?i)((?:secret|password|token|access.?key|account.key|signature)[\w.-]*=)\S+")
_IN_A_URI = re.compile(r"(://)[^\s/:@]+:\S*@")


def adopt(spark_settings: Mapping[str, str]) -> None:
    """Arrow reads the environment, so Spark users' `spark.hadoop.fs.s3a.*` go there."""
    given = {
        key.removeprefix("spark.hadoop.fs.s3a."): value
        for key, value in spark_settings.items()
        if key.startswith("spark.hadoop.fs.s3a.")
    }
    if "://" not in given.get("endpoint", "://"):
        plain = given.get("connection.ssl.enabled", "").lower() == "false"
        given["endpoint"] = f"{'http' if plain else 'https'}://{given['endpoint']}"
    os.environ.update({name: given[key] for key, name in _FROM_SPARK.items() if key in given})


def for_tasks() -> dict[str, str]:
    return {name: os.environ[name] for name in _SHARED if name in os.environ}


def hidden(text: str) -> str:
    """For messages that quote a command, such as one with Spark's options in the wrong place."""
    return _IN_A_URI.sub(r"\1***@", _ASSIGNED.sub(r"\1***", text))
