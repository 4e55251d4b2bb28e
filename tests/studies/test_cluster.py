"""A real scheduler with real workers, on loopback."""

import os
import socket
import sys
import time
from functools import partial

import cloudpickle
import psutil
import pytest

import riesz
from riesz.studies.cluster import local_cluster
from riesz.studies.engine import Job, gather

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the workers cannot import this file

STUDY = {
    "seeds": 2,
    "solve": {"method": "pinn", "steps": 5, "network": {"name": "mlp", "width": 6, "depth": 1}, "points": 64},
    "problems": {"heat": {}},
    "variants": {"uniform": {"sampler": "uniform"}, "rad": {"sampler": "rad"}},
}


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as cluster:
        yield cluster


def threads():
    from threadpoolctl import threadpool_info

    return {"failure": None, "blas": {pool["num_threads"] for pool in threadpool_info()}, "xla": os.environ["NPROC"]}


def square(n, marker):
    """Run 1 says where it is and waits to be killed, the first time."""
    if n == 1 and not marker.exists():
        marker.with_suffix(".new").write_text(str(os.getpid()))
        marker.with_suffix(".new").rename(marker)
        time.sleep(600)
    while n > 1 and not marker.exists():
        time.sleep(0.05)
    return {"failure": None, "square": n * n}


def test_the_cluster_listens_on_loopback_with_one_thread_each(cluster):
    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in cluster.workers.values())]
    hosts = {c.laddr.ip for process in processes for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
    assert hosts == {"127.0.0.1"}
    (found,) = gather([Job("threads", None, lambda: threads)], scheduler=cluster.scheduler_address)
    assert (found["blas"], found["xla"]) == ({1}, "1")


def test_a_worker_killed_in_a_run_loses_nothing(cluster, tmp_path):
    marker, killed = tmp_path / "pid", []

    def kill(row):
        if marker.exists() and not killed:
            killed.append(int(marker.read_text()))
            assert killed[0] in [nanny.pid for nanny in cluster.workers.values()]
            psutil.Process(killed[0]).kill()

    jobs = [Job(str(n), n, lambda n=n: partial(square, n, marker)) for n in range(1, 7)]
    records = gather(jobs, tmp_path, scheduler=cluster.scheduler_address, progress=kill)
    assert killed and [record["square"] for record in records] == [1, 4, 9, 16, 25, 36]
    assert gather(jobs, tmp_path, run=False) == records


def test_results_do_not_depend_on_the_workers(cluster):
    here, there = riesz.study(STUDY), riesz.study(STUDY, scheduler=cluster.scheduler_address)
    assert not here.failures
    assert [run["error"] for run in there.runs] == pytest.approx([run["error"] for run in here.runs], rel=1e-9)


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr("riesz.studies.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as ours, pytest.raises(riesz.ProblemError, match="cannot reach"):
        ours.bind(("127.0.0.1", 0))  # held, and never listening
        riesz.study(STUDY, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
