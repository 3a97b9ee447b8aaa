"""Runs the arguments as a job with PSI/J's defaults, and prints when it knew the end."""

import sys
import time
from pathlib import Path

import psij  # type: ignore[import-not-found, import-untyped, unused-ignore]

job = psij.Job(psij.JobSpec(executable=sys.argv[1], arguments=sys.argv[2:], directory=Path.cwd()))
psij.JobExecutor.get_instance("slurm").submit(job)
status = job.wait()
print(time.time())
sys.exit(0 if status and status.state == psij.JobState.COMPLETED else f"PSI/J: {status}")
