"""The probe rejects a sandbox that confines nothing or cannot be created."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from autograder.execution import programs, sandbox
from autograder.execution.launcher import Launcher, NoSandboxError
from autograder.execution.request import KernelRequest, build_filesystem_view
from autograder.execution.sandbox import seatbelt

pytestmark = pytest.mark.slow


def test_probe_reports_each_violation_of_an_unconfined_kernel(host, monkeypatch):
    monkeypatch.setattr(sandbox, "list_candidates", lambda: [sandbox.UNCONFINED])
    with (
        closing(Launcher(host.launcher.settings, ())) as launcher,
        pytest.raises(NoSandboxError) as exception_info,
    ):
        host.open_session(launcher).run_cell("1", 30)
    for violation in (f"read {host.root}/course/", "change a file", "reach a socket", "signal"):
        assert violation in str(exception_info.value)


def test_unavailable_sandbox_falls_back_to_the_next(host, monkeypatch):
    unavailable = "seatbelt" if sys.platform == "linux" else "namespaces"
    monkeypatch.setattr(
        sandbox,
        "list_candidates",
        lambda list_default=sandbox.list_candidates: [unavailable, *list_default()],
    )
    with closing(Launcher(host.launcher.settings, ())) as launcher:
        assert launcher.sandbox_name == host.sandbox_name


def test_only_trusted_code_runs_without_a_sandbox(host, monkeypatch):
    monkeypatch.setattr(sandbox, "list_candidates", list)
    with closing(Launcher(host.launcher.settings, ())) as launcher, pytest.raises(NoSandboxError):
        host.open_session(launcher).run_cell("1", 30)
    trusted = replace(host.launcher.settings, is_trusted=True)
    with closing(Launcher(trusted, ())) as launcher, host.open_session(launcher) as session:
        assert (launcher.sandbox_name, session.run_cell("1 + 1", 30).error) == ("", "")


def test_seatbelt_profile_takes_paths_as_parameters_with_inner_ones_last(host, tmp_path):
    course = tmp_path / 'a") (allow default) ("'
    (course / "data").mkdir(parents=True)
    view = build_filesystem_view(
        (str(tmp_path), str(course / "data")), (str(course),), "/no/exchange"
    )
    request = KernelRequest(programs.get_grader_python(), {}, host.launcher.settings, view)
    seatbelt_sandbox = seatbelt.SeatbeltSandbox(request)
    seatbelt_sandbox.create()
    with seatbelt_sandbox.cleanup:
        program, _, profile, *rest = seatbelt_sandbox.wrap_command(["python", "-m", "ipykernel"])
    assert (program, rest[-3:]) == ("/usr/bin/sandbox-exec", ["python", "-m", "ipykernel"])
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
    paths = dict(parameter.split("=", 1) for parameter in rest[1:-3:2])
    rules = [
        (line[1:].split()[0], Path(paths[line.split('"')[1]]))
        for line in profile.splitlines()
        if "PATH_" in line
    ]
    test_rules = [rule for rule in rules if rule[1].is_relative_to(tmp_path)]
    assert test_rules == [("allow", tmp_path), ("deny", course), ("allow", course / "data")]
