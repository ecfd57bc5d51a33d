"""torch inside Spark's tasks: each task's device, and a process group across the tasks of a barrier stage.

Importing this module imports torch, so pipelines import it only where they use it.
"""

import datetime
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from py4j.protocol import Py4JJavaError
from pyspark import BarrierTaskContext, SparkContext, TaskContext
from torch import distributed

from foretell import console, tasks
from foretell.errors import UsageError

Result = TypeVar("Result")
_RESTARTS = 2
_PATIENCE = datetime.timedelta(minutes=30)  # with a worker that neither answers nor dies


def device() -> torch.device:
    """The GPU that Spark gave this task, or else the CPU, with as many threads as the task has cores."""
    task = TaskContext.get()
    assert task, "only a task has a device"
    torch.set_num_threads(task.cpus())
    if gpus := task.resources().get("gpu"):
        torch.cuda.set_device(int(gpus.addresses[0]))
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def slots(context: SparkContext) -> int:
    """How many tasks can run at once, given the cores and the GPUs that each one takes."""
    scala = context._jsc.sc()
    return max(1, int(scala.maxNumConcurrentTasks(scala.resourceProfileManager().defaultResourceProfile())))


def together(context: SparkContext, function: Callable[[torch.device], Result], size: int) -> list[Result]:
    """Call `function` in `size` tasks at once, joined in torch's default process group. Results come by rank.

    The group uses NCCL where the tasks have GPUs, and gloo otherwise. A Failure must be raised by all of them or none.
    """
    if str(context.getConf().get("spark.dynamicAllocation.enabled")).lower() == "true":
        raise UsageError("Workers that train together need fixed executors. Set spark.dynamicAllocation.enabled=false.")
    one_machine = str(context.master).startswith("local")

    def task(_rank: int) -> Result:
        where = device()
        with _process_group(where, one_machine):
            return function(where)

    for _ in range(_RESTARTS):
        try:
            return tasks.each(context, task, range(size), barrier=True)
        except Py4JJavaError:  # Spark itself never retries a barrier stage that returns results
            console.say("  a worker failed, so all start again from the checkpoint")
    return tasks.each(context, task, range(size), barrier=True)


@contextmanager
def _process_group(where: torch.device, one_machine: bool) -> Iterator[None]:
    task = BarrierTaskContext.get()
    rank, members = task.partitionId(), task.getTaskInfos()
    host = "127.0.0.1" if one_machine else members[0].address.rpartition(":")[0].strip("[]")
    if one_machine:
        os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback
    # Given a host and a port, torch would listen on every interface. Given a bound socket, it listens on that.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, 0), family=family) if rank == 0 else None
    port = int(task.allGather(str(listener.getsockname()[1]) if listener else "")[0])
    store = distributed.TCPStore(
        host, port, len(members), rank == 0, _PATIENCE, master_listen_fd=listener.detach() if listener else None
    )
    backend = "nccl" if where.type == "cuda" else "gloo"
    distributed.init_process_group(backend, store=store, rank=rank, world_size=len(members), timeout=_PATIENCE)
    try:
        yield
        distributed.all_reduce(torch.zeros(1, device=where))  # rank 0 must not close the store on a slower worker
    finally:
        distributed.destroy_process_group()
