import multiprocessing
import os
import signal
import sys
import threading
from contextlib import closing

import pytest
from support.checking import BAD_AXIS, GOOD, brief

from shapelsp.analysis import Cancelled, modules, workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="patches reach only forked workers")


@pytest.fixture
def forked(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)


@pytest.fixture
def paths(project):
    return [project.write(f"m{number}.py", BAD_AXIS) for number in range(8)]


def test_a_worker_that_dies_loses_only_its_file(project, paths, forked, monkeypatch):
    analyse = modules.Modules.analyse

    def dying(self, path):
        if path in paths[1:3]:
            os.kill(os.getpid(), signal.SIGKILL)
        return analyse(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(modules.Modules, "analyse", dying)
        findings = project.analysis(jobs=2).check(paths).findings
    assert [finding.code for finding in findings] == ["invalid-axis", *["internal-error"] * 2, *["invalid-axis"] * 5]
    assert findings[1].message == "the process that was checking this file was killed by signal 9"
    assert multiprocessing.active_children() == []
    assert {finding.code for finding in project.analysis(jobs=2).check(paths).findings} == {"invalid-axis"}


def test_cancelling_stops_the_workers(project, paths):
    with pytest.raises(Cancelled):
        project.analysis(jobs=2).check(paths, cancelled=lambda: bool(multiprocessing.active_children()))
    assert multiprocessing.active_children() == []


def test_spawned_workers_see_overlays(project, monkeypatch, runs):
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    helper = project.write("helper.py", "")
    paths = [project.write(f"m{n}.py", GOOD.replace("x.sum(1)", "f(x)") + "from helper import f\n") for n in range(8)]
    analysis = project.analysis(jobs=2)
    analysis.set_overlay(helper, "def f(x):\n    return x\n")
    assert brief(analysis.check(paths).findings) == [(f"m{n}.py", 4, "return-shape") for n in range(8)]
    assert runs == []


def test_the_work_is_done_here_when_no_process_can_be_started(project, paths, forked, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert {finding.code for finding in project.analysis(jobs=2).check(paths).findings} == {"invalid-axis"}


def test_every_item_is_answered_once_and_all_workers_take_part(forked):
    items = [str(number) for number in range(50)]
    with closing(workers.run_in_workers(lambda: lambda item: os.getpid(), items, 3, lambda: None)) as stream:
        answers = list(stream)
    assert sorted(item for item, _ in answers) == sorted(items)
    assert len({pid for _, pid in answers} - {os.getpid()}) == 3


def test_dropping_the_trees_to_bound_memory_changes_no_result(project, paths, monkeypatch):
    expected = project.analysis(cache=False).check(paths)
    monkeypatch.setattr(modules, "_PARSED_LIMIT", 0)
    analysis = project.analysis(cache=False)
    first = analysis.workspace.source(paths[0])
    assert analysis.check(paths) == expected
    assert analysis.workspace.source(paths[0]) is not first
