"""The installed module against its own `proxyctl`, on `local` and through a stand-in for ssh.

Run it with the Python of an environment that has the wheel: `python -I packaging/python/test_rmproxy.py`.
"""

from __future__ import annotations

import concurrent.futures
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from queue import SimpleQueue
from unittest import mock

import rmproxy

SCHEMA = Path(__file__).resolve().parents[2] / "protocol/schemas/spec.schema.json"
PROXYCTL = Path(sys.executable).with_name("proxyctl")
# It only bounds a test that fails.
PATIENCE = 150
# Notes each login's pid, prints a banner, and fails as the file `fault` says.
SSH = r"""#!/bin/bash
test "$1" = -G && exit 255
echo $$ >> ~/logins
if test -e ~/fault; then . ~/fault; fi
printf 'Welcome!\n{"id": 0}\n\xff [no newline]'
exec bash -c "${@: -1}"
"""


def gated(code: str) -> list[str]:
    """A command that runs `code` once the file `gate` exists."""
    return ["sh", "-c", f"echo started; until test -e gate; do sleep 0.05; done; {code}"]


class Case(unittest.TestCase):
    """Each test is a new user, who has nothing on the PATH."""

    def setUp(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="rmproxy-test-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.home, ignore_errors=True)
        variables = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "RMPROXY_RUNTIME_DIR": str(self.home / "run")}
        variables |= {"RMPROXY_CLUSTER": "local", "RMPROXY_IDLE_TIMEOUT": "1m"}
        environment = mock.patch.dict(os.environ, variables, clear=True)
        environment.start()
        self.addCleanup(environment.stop)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.home)
        self.addCleanup(self.proxyctl, "stop")
        self.write(".config/rmproxy/clusters/local.yaml", "scheduler: local\nlocal: {cores: 4}\n")
        self.write("ssh", SSH).chmod(0o755)

    def write(self, name: str, text: str = "") -> Path:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def proxyctl(self, *arguments: str) -> str:
        return subprocess.check_output([PROXYCTL, *arguments], text=True, stdin=subprocess.DEVNULL)

    def connect(self, host: str | None = None) -> rmproxy.Cluster:
        cluster = rmproxy.connect(host, ssh="./ssh", remote_path=str(PROXYCTL))
        self.addCleanup(cluster.close)
        return cluster

    def logins(self) -> list[int]:
        return [int(pid) for pid in (self.home / "logins").read_text().split()]

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)


class Wheel(unittest.TestCase):
    def test_it_has_the_licences_of_what_is_linked_and_no_others(self) -> None:
        notices = metadata.distribution("rmproxy").read_text("licenses/proxyctl-notices.txt") or ""
        self.assertRegex(notices, r"(?m)^    tokio [\d.]+: MIT$")
        self.assertRegex(notices, r"Copyright .*Tokio Contributors")
        self.assertNotRegex(notices, r"(?m)^    (expect-test|serde_derive|rmproxy-\w+) ")


class Jobs(Case):
    def test_outcomes_and_output(self) -> None:
        cluster = self.connect()
        good = cluster.submit([Path("/bin/sh"), "-c", r"seq 100000; printf 'é\377' >&2"], name="good")
        bad = cluster.submit(script_text="#!/bin/sh\nexit 3\n")
        array = cluster.submit(["echo", "{index}"], array="1-2", after=[{"job": good.key}])
        self.assertEqual((good.wait(PATIENCE).ok, good.status().name, good.result().id), (True, "good", good.id))
        self.assertEqual(good.output().split(), [str(number) for number in range(1, 100001)])
        self.assertEqual((good.output(tail=1), good.output("stderr")), ("100000\n", "é\ufffd"))
        self.assertEqual((bad.wait(PATIENCE).state, bad.result().exit_code, bad.cancel()), ("failed", 3, False))
        self.assertEqual((array.wait(PATIENCE).ok, cluster.output(f"{array.id}[2]")), (True, "2\n"))

    def test_cancelling_a_running_and_a_held_job(self) -> None:
        cluster = self.connect()
        jobs = [cluster.submit(gated("true")), cluster.submit(["true"], hold=True)]
        self.until(lambda: jobs[0].output() == "started\n")
        self.assertEqual((jobs[1].status().state, jobs[1].output()), ("held", ""))
        self.assertRaises(concurrent.futures.TimeoutError, jobs[0].wait, 0.01)
        self.assertEqual([job.cancel() for job in jobs], [True, True])
        self.assertEqual([(job.wait(PATIENCE).state, job.cancelled()) for job in jobs], [("cancelled", True)] * 2)

    def test_errors_have_their_kind_and_leave_the_connection_usable(self) -> None:
        cluster = self.connect()
        first = cluster.submit(gated("true"), key="k")
        attempts: dict[str, Callable[[], object]] = {
            "key_conflict": lambda: cluster.submit(["false"], key="k"),
            "invalid_params": lambda: cluster.submit(["true"], time="soon"),
            "invalid_spec": lambda: cluster.submit(["true"], nodes=2, tasks=1),
            "unknown_job": lambda: cluster.job("nobody"),
        }
        for kind, attempt in attempts.items():
            with self.assertRaises(rmproxy.Error) as raised:
                attempt()
            self.assertEqual(raised.exception.kind, kind)
        self.assertRaises(TypeError, cluster.submit, "echo hi")
        self.assertRaisesRegex(TypeError, "its `key`", cluster.submit, ["true"], after=[{"job": first}])
        with self.assertRaises(rmproxy.Error):
            cluster.submit(["true"], stdin_text="x" * (20 << 20))
        self.write("gate")
        self.assertEqual(cluster.submit(gated("true"), key="k").wait(PATIENCE), first.wait(PATIENCE))

    def test_a_likely_slip_is_logged_once(self) -> None:
        cluster = self.connect()
        with self.assertLogs("rmproxy") as logged:
            jobs = [cluster.submit(["echo", "hi", ">", "out"]) for _ in range(2)]
        self.assertEqual([job.wait(PATIENCE).ok for job in jobs], [True, True])
        self.assertEqual(len(logged.output), 1, logged.output)
        self.assertRegex(logged.output[0], r"(?s)^WARNING.*>.*\nhint: ")

    def test_a_callback_may_use_the_cluster(self) -> None:
        cluster = self.connect()
        seen: SimpleQueue[str] = SimpleQueue()
        job = cluster.submit(gated("echo done"))
        job.add_done_callback(lambda _: seen.put(job.output()))
        self.write("gate")
        self.assertEqual(seen.get(timeout=PATIENCE), "started\ndone\n")

    def test_a_job_outlives_the_connection_and_is_found_again(self) -> None:
        with self.connect() as cluster:
            job = cluster.submit(gated("true"))
        self.assertIsInstance(job.exception(PATIENCE), rmproxy.Disconnected)
        self.assertRaises(rmproxy.Disconnected, job.status)
        again = self.connect().job(str(job.id))
        self.write("gate")
        self.assertEqual((again.key, again.wait(PATIENCE).ok), (job.key, True))

    def test_the_spec_has_the_fields_of_the_schema(self) -> None:
        schema = json.loads(SCHEMA.read_text())
        self.assertEqual({*rmproxy.Spec.__annotations__, "command", "build"}, set(schema["properties"]))


class Logins(Case):
    def test_more_jobs_than_a_connection_has_subscriptions_share_one(self) -> None:
        cluster = self.connect("login")
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            jobs = list(pool.map(lambda number: cluster.submit(["echo", str(number)], hold=True), range(300)))
        self.proxyctl("release", "--all")
        ended = set(concurrent.futures.as_completed(jobs, PATIENCE))
        self.assertEqual((ended, len(self.logins())), (set(jobs), 1))
        self.assertEqual([job.output() for job in jobs], [f"{number}\n" for number in range(300)])

    def test_futures_ride_out_a_dead_network_and_a_dead_daemon(self) -> None:
        cluster = self.connect("login")
        job = cluster.submit(gated("echo done"))
        self.write("fault", "rm fault; echo 'ssh: connect to host login port 22: Network is unreachable' >&2; exit 255")
        os.kill(self.logins()[0], signal.SIGKILL)
        self.until(lambda: job.output() == "started\n")
        self.assertEqual(len(self.logins()), 3)
        os.kill(json.loads(self.proxyctl("rpc", "daemon.info"))["pid"], signal.SIGKILL)
        self.write("gate")
        self.assertEqual((job.wait(PATIENCE).ok, job.output()), (True, "started\ndone\n"))

    def test_a_submit_whose_reply_is_lost_gives_one_job(self) -> None:
        submit = "{ sed -u '/job.submit/q' | bash -c \"${@: -1}\" | grep --line-buffered hello; exit 255; }"
        self.write("fault", f"rm fault; {submit}")
        self.assertTrue(self.connect("login").submit(["true"]).wait(PATIENCE).ok)
        self.assertEqual((len(self.logins()), len(json.loads(self.proxyctl("--json", "status"))["jobs"])), (2, 1))

    def test_a_refused_login_is_not_repeated(self) -> None:
        job = self.connect("login").submit(["true"], hold=True)
        self.write("fault", "echo 'me@login: Permission denied (password).' >&2; exit 255")
        os.kill(self.logins()[0], signal.SIGKILL)
        self.assertIn("not tried again", str(job.exception(PATIENCE)))
        self.assertRaises(rmproxy.Disconnected, job.status)
        self.assertEqual(len(self.logins()), 2)
        self.assertRaisesRegex(rmproxy.Disconnected, "cannot log in to login", self.connect, "login")
        self.proxyctl("cancel", job.key)

    def test_a_host_without_proxyctl_says_what_to_do(self) -> None:
        self.assertRaisesRegex(rmproxy.Disconnected, "--host login deploy", rmproxy.connect, "login", ssh="./ssh")


if __name__ == "__main__":
    unittest.main()
