"""Runs the arguments as a job with submitit's defaults, and prints when it knew the end."""

import subprocess
import sys
import time

import submitit  # type: ignore[import-not-found, import-untyped, unused-ignore]

submitit.AutoExecutor(folder="submitit", cluster="slurm").submit(subprocess.check_call, sys.argv[1:]).result()
print(time.time())
