# For `promtool test rules`. In each case run "bad" must fire, and the others must not.
rule_files: [../../deploy/manifests/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'flapx_training_left_seconds{run="bad"}', values: 3600-60x5 stale}
      - {series: 'flapx_training_left_seconds{run="live"}', values: 3600-60x30}
      - {series: 'flapx_training_left_seconds{run="finished"}', values: 303-60x5 stale}
      - {series: 'flapx_training_left_seconds{run="retried", instance="a"}', values: 500-60x2 stale}
      - {series: 'flapx_training_left_seconds{run="retried", instance="b"}', values: _x4 303-60x5 stale}
    alert_rule_test:
      - {eval_time: 7m, alertname: FlapxDriverDown}
      - eval_time: 20m
        alertname: FlapxDriverDown
        exp_alerts:
          - exp_labels: {run: bad, severity: critical}
            exp_annotations: {summary: "Run bad is unfinished, and its driver is gone."}

  - interval: 1m
    input_series:
      - {series: 'flapx_stage_items_total{run="bad", stage="learner"}', values: 0+100x5 500+0x20}
      - {series: 'flapx_stage_items_total{run="good", stage="learner"}', values: 0+100x25}
      - {series: 'flapx_stage_items_total{run="good", stage="evaluator"}', values: 0+0x25}
    alert_rule_test:
      - {eval_time: 8m, alertname: FlapxLearnerStalled}
      - eval_time: 12m
        alertname: FlapxLearnerStalled
        exp_alerts:
          - exp_labels: {run: bad, stage: learner, severity: critical}
            exp_annotations: {summary: Run bad makes no updates.}

  - interval: 1m
    input_series:
      - {series: 'flapx_stage_waiting_seconds_total{run="bad", stage="learner"}', values: 0+45x25}
      - {series: 'flapx_stage_waiting_seconds_total{run="good", stage="learner"}', values: 0+2x25}
      - {series: 'flapx_stage_waiting_seconds_total{run="good", stage="actor"}', values: 0+55x25}
    alert_rule_test:
      - {eval_time: 8m, alertname: FlapxLearnerStarved}
      - eval_time: 20m
        alertname: FlapxLearnerStarved
        exp_alerts:
          - exp_labels: {run: bad, stage: learner, severity: warning}
            exp_annotations: {summary: The learner of bad mostly waits for data.}

  - interval: 1m
    input_series:
      - {series: 'flapx_actors{run="bad"}', values: 8 8 5+0x20}
      - {series: 'flapx_actors_wanted{run="bad"}', values: 8+0x22}
      - {series: 'flapx_actors{run="recovered"}', values: 8 8 5 5 8+0x20}
      - {series: 'flapx_actors_wanted{run="recovered"}', values: 8+0x22}
    alert_rule_test:
      - {eval_time: 4m, alertname: FlapxActorsLost}
      - eval_time: 8m
        alertname: FlapxActorsLost
        exp_alerts:
          - exp_labels: {run: bad, severity: warning}
            exp_annotations: {summary: Run bad has fewer actors than it should.}

  - interval: 1m
    input_series:
      - {series: 'flapx_checkpoint_age_seconds{run="bad"}', values: 0+60x20}
      - {series: 'flapx_training_seconds_total{run="never-saved"}', values: 0+60x20}
      - {series: 'flapx_checkpoint_age_seconds{run="resumed"}', values: 9000 9060 30+0x20}
      - {series: 'flapx_training_seconds_total{run="resumed"}', values: 5000+60x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: FlapxCheckpointStale}
      - eval_time: 15m
        alertname: FlapxCheckpointStale
        exp_alerts:
          - exp_labels: {run: bad, severity: critical}
            exp_annotations: {summary: Run bad has saved no checkpoint for ten minutes.}
          - exp_labels: {run: never-saved, severity: critical}
            exp_annotations: {summary: Run never-saved has saved no checkpoint for ten minutes.}

  - interval: 1m
    input_series:
      - {series: 'flapx_save_failures_total{run="bad", what="checkpoint"}', values: 0+12x20}
      - {series: 'flapx_save_failures_total{run="recovered", what="checkpoint"}', values: 0 3+0x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: FlapxSavesFailing
        exp_alerts:
          - exp_labels: {run: bad, severity: warning}
            exp_annotations: {summary: Run bad cannot write to its run directory.}
