# Pass this to `ray job submit --runtime-env`. Every node needs the Dockerfile's image, or else
# `pip install ".[s3]"` and, for the game, `pip install --no-deps flappy-bird-gymnasium==0.4.0`.
excludes: [/runs, /docs, /tests, /benchmarks, .*_cache, .hypothesis]
env_vars:
  # `ray job stop` would otherwise kill the driver 3 s after asking it to save.
  RAY_JOB_STOP_WAIT_TIME_S: "120"
  PYTHONUNBUFFERED: "1"
