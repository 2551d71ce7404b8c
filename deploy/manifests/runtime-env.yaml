# For `ray job submit --runtime-env`. The job brings flapx's code; its dependencies must already
# be on every node, from `pip install ".[s3]"` or the Dockerfile.
excludes: [/runs, /docs, /tests, /benchmarks, .*_cache, .hypothesis]
env_vars:
  # `ray job stop` would otherwise kill the driver 3 s after asking it to save.
  RAY_JOB_STOP_WAIT_TIME_S: "120"
  PYTHONUNBUFFERED: "1"
