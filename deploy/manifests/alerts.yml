groups:
  - name: flapx
    rules:
      # This avoids `up == 0`, which would also fire for every run that has finished.
      - alert: FlapxDriverDown
        expr: |
          min by (run) (last_over_time(flapx_training_left_seconds[1h])) > 60
          unless on (run) flapx_training_left_seconds
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} is unfinished, and its driver is gone."

      - alert: FlapxLearnerStalled
        expr: rate(flapx_stage_items_total{stage="learner"}[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} makes no updates."

      - alert: FlapxLearnerStarved
        expr: rate(flapx_stage_waiting_seconds_total{stage="learner"}[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The learner of {{ $labels.run }} mostly waits for data."

      - alert: FlapxActorsLost
        expr: flapx_actors < flapx_actors_wanted
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Run {{ $labels.run }} has fewer actors than it should."

      - alert: FlapxCheckpointStale
        expr: |
          flapx_checkpoint_age_seconds > 600
          or (flapx_training_seconds_total > 600 unless flapx_checkpoint_age_seconds)
        for: 3m  # A resumed run starts with an old checkpoint, and needs time to save a new one.
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} has saved no checkpoint for ten minutes."

      - alert: FlapxSavesFailing
        expr: sum without (what) (increase(flapx_save_failures_total[5m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Run {{ $labels.run }} cannot write to its run directory."
