"""spark-submit driver.py COMMANDS: several commands in one application, with executors killed along the way.

COMMANDS is a JSON list of [arguments, function]. One task that runs that function kills its own executor.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
from functools import partial

from pyspark import TaskContext

from foretell import cli, storage
from foretell.ratings import crew
from foretell.scans import training


def kill_once(marker):
    if not storage.locate(marker).exists():
        storage.write(storage.locate(marker), "")
        executor = subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())])  # above Python's daemon
        os.kill(int(executor), signal.SIGKILL)
        os._exit(1)


def in_a_task(module, name, marker):
    def call(*arguments):
        if TaskContext.get().partitionId() == 0:
            kill_once(marker)
        return getattr(importlib.import_module(module), name)(*arguments)

    return call


def in_the_second_epoch(together, marker):
    def train(descent, device):
        from foretell.scans.descent import Descent

        class Doomed(Descent):
            def _epoch(self, learner, leads):
                if learner.history and not leads:
                    kill_once(marker)
                return super()._epoch(learner, leads)

        return Doomed(**vars(descent))(device)

    return lambda context, descent, size: together(context, partial(train, descent), size)


if __name__ == "__main__":
    training._gate = lambda *_: None  # as in the run that this one is compared with
    crew.SMALL = 0  # so that each half-step is a job over both executors
    for arguments, target in json.loads(sys.argv[1]):
        marker = f"{arguments[arguments.index('--store') + 1]}-killed/{arguments[0]}"
        if target:
            module, name = target.rsplit(".", 1)
            owner, barrier = importlib.import_module(module), name == "together"
            setattr(
                owner, name, in_the_second_epoch(owner.together, marker) if barrier else in_a_task(module, name, marker)
            )
        if code := cli.main(arguments):
            sys.exit(code)
