import json
import os
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

from moportfolio.benchmarks.harness import record
from moportfolio.benchmarks.harness.cores import get_state_directory
from moportfolio.benchmarks.harness.scheduling import run_grid
from moportfolio.benchmarks.harness.study import Settings
from moportfolio.core.errors import InputError
from moportfolio.core.workers import get_core_count

SERIAL_SETTINGS = Settings(jobs=1)
JOBS = [{"number": number} for number in range(5)]


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")


@pytest.fixture
def square_job():
    """Return a job that is interrupted at its first call with 3, and its list of calls."""
    calls = []

    def run_job(job):
        calls.append(job["number"])
        if calls == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return {"square": job["number"] ** 2}

    return run_job, calls


def run_interrupted(run_job, jobs=JOBS, settings=SERIAL_SETTINGS):
    with pytest.raises(KeyboardInterrupt):
        run_grid(run_job, jobs, settings)


def test_grid_resumes_after_interrupt_and_reruns_after_finish(square_job):
    run_job, calls = square_job
    run_interrupted(run_job)

    study = {"squares": lambda settings: run_grid(run_job, JOBS, settings).done}
    resumed = record.run_studies(study, SERIAL_SETTINGS)
    assert [row["square"] for row in resumed["rows"]] == [0, 1, 4, 9, 16]
    assert (calls[4:], resumed["resumed_jobs"]) == ([3, 4], 3)
    assert record.run_studies(study, SERIAL_SETTINGS)["resumed_jobs"] == 0
    assert calls[6:] == [0, 1, 2, 3, 4]
    assert {path.suffix for path in get_state_directory().iterdir()} <= {".lock"}


@pytest.mark.parametrize("change", ["seed", "code", "policy", "file of a job", "jobs"])
def test_grid_discards_checkpoints_after_change(square_job, change, tmp_path, monkeypatch):
    run_job, calls = square_job
    for name in ("policy", "file of a job"):
        (tmp_path / name).write_text("before")
    settings = replace(SERIAL_SETTINGS, policy=tmp_path / "policy")
    jobs = [job | {"file": str(tmp_path / "file of a job")} for job in JOBS]
    run_interrupted(run_job, jobs, settings)
    if change == "seed":
        settings = replace(settings, seed=1)
    elif change == "code":
        monkeypatch.setattr(record, "compute_code_digest", lambda: "other")
    elif change == "jobs":
        jobs[0]["size"] = 2
    else:
        (tmp_path / change).write_text("after")
    run_grid(run_job, jobs, settings)
    assert calls[4:] == [0, 1, 2, 3, 4]


def test_grid_reports_failed_job_and_keeps_others(caplog):
    def run_study(settings):
        return run_grid(lambda job: {"part": 12 // (job["number"] - 2)}, JOBS, settings).done

    result = record.run_studies({"parts": run_study}, SERIAL_SETTINGS)
    assert [row["part"] for row in result["rows"]] == [-6, -12, 12, 6]
    (failed,) = result["failed_jobs"]
    assert failed["number"] == 2 and failed["error"].startswith("ZeroDivisionError")
    assert json.dumps(failed) in caplog.text


@pytest.mark.skipif(get_core_count() < 2, reason="on one core, jobs run in this process")
def test_grid_keeps_other_jobs_after_worker_crash():
    done, failed = run_grid(
        lambda job: {} if job["number"] else os._exit(1), JOBS, Settings(jobs=2)
    )
    assert done == JOBS[1:]
    assert failed == [{"number": 0, "error": "The worker's process died."}]


def create_affinity_job():
    """Return a job that reports its cores and times. A closure is sent to workers by value."""

    def run_job(job):
        start_time = time.monotonic()
        time.sleep(0.05)
        cores = sorted(os.sched_getaffinity(0))
        return {"process": os.getpid(), "cores": cores, "from": start_time, "to": time.monotonic()}

    return run_job


def assert_disjoint_cores(rows):
    assert all(len(row["cores"]) == 1 for row in rows)
    for first, second in combinations(rows, 2):
        if first["cores"] == second["cores"] or first["process"] == second["process"]:
            assert first["to"] <= second["from"] or second["to"] <= first["from"]


requires_affinity = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no way to pin")


@requires_affinity
@pytest.mark.parametrize("jobs", [1, 64])
def test_local_jobs_never_share_core(jobs):
    before = os.sched_getaffinity(0)
    done, _ = run_grid(create_affinity_job(), JOBS * 2, Settings(jobs=jobs))
    assert len(done) == 10
    assert_disjoint_cores(done)
    assert os.sched_getaffinity(0) == before


def start_cluster(workers):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


@requires_affinity
def test_dask_workers_with_several_threads_never_share_core():
    with start_cluster(workers=3) as cluster:
        settings = Settings(scheduler=cluster.scheduler_address)
        study = {
            "affinity": lambda settings: run_grid(create_affinity_job(), JOBS * 3, settings).done
        }
        result = record.run_studies(study, settings)
        done, failed = run_grid(lambda job: {"part": 12 // job["number"]}, JOBS, settings)
    assert len(result["workers"]) == 3
    assert [row["number"] for row in result["rows"]] == [0, 1, 2, 3, 4] * 3
    assert os.getpid() not in {row["process"] for row in result["rows"]}
    assert_disjoint_cores(result["rows"])
    assert ([row["part"] for row in done], len(failed)) == ([12, 6, 4, 3], 1)


def test_grid_raises_input_error_for_unusable_cluster(monkeypatch):
    monkeypatch.setattr("moportfolio.benchmarks.harness.scheduling.CONNECT_TIMEOUT_SECONDS", 1)
    with start_cluster(workers=0) as cluster:
        settings = Settings(scheduler=cluster.scheduler_address)
        with pytest.raises(InputError, match="has no workers"):
            run_grid(dict, JOBS, settings)
    with pytest.raises(InputError, match="cannot reach"):
        run_grid(dict, JOBS, settings)
    monkeypatch.setattr("moportfolio.core.extras.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\[dask\]"):
        run_grid(dict, JOBS, settings)


def test_grid_raises_input_error_for_unwritable_cache(tmp_path):
    Path(tmp_path, "cache").write_text("not a directory")
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        run_grid(dict, JOBS, SERIAL_SETTINGS)
