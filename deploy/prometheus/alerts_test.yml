# Each case lists every alert that fires, so an unwanted or doubled alert fails it too.
# The instances a and b are replicas. Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: "ScannerAbsent fires: every replica is down"
    interval: 1m
    input_series:
      - {series: 'up{job="scanner",instance="a"}', values: 0x300}
      - {series: 'up{job="scanner",instance="b"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerAbsent"}', value: 1}

  - name: "ScannerAbsent fires: there is no target"
    interval: 1m
    input_series:
      - {series: 'scanner_database_up{job="scanner",instance="a"}', values: 1x1}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerAbsent"}', value: 1}

  - name: "ScannerAbsent is quiet: one replica is left"
    interval: 1m
    input_series:
      - &a_up {series: 'up{job="scanner",instance="a"}', values: 1x300}
      - &a_fresh {series: 'scanner_status_age_seconds{job="scanner",instance="a",profile="p"}', values: 1x300}
      - &a_running {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 0x300}
      - {series: 'up{job="scanner",instance="b"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerDatabaseDown fires: alone, though the ages grow"
    interval: 1m
    input_series:
      - *a_up
      - {series: 'scanner_status_age_seconds{job="scanner",instance="a",profile="p"}', values: 0+60x300}
      - *a_running
      - {series: 'scanner_database_up{job="scanner",instance="a"}', values: 0x300}
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 3500+60x300}
      - &b_up {series: 'up{job="scanner",instance="b"}', values: 1x300}
      - {series: 'scanner_status_age_seconds{job="scanner",instance="b",profile="p"}', values: 0+60x300}
      - &b_running {series: 'scanner_paused{job="scanner",instance="b",profile="p"}', values: 0x300}
      - {series: 'scanner_database_up{job="scanner",instance="b"}', values: 0x300}
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 3500+60x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerDatabaseDown"}', value: 1}

  - name: "ScannerDatabaseDown is quiet: a short outage"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_database_up{job="scanner",instance="a"}', values: 1x57 0x3 1x9}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerGaugesStale fires: one replica is cut off, and its old readings fire nothing"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - &a_source_on {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
      - {series: 'scanner_database_up{job="scanner",instance="a"}', values: 1x300}
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 0x300}
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 60x300}
      - {series: 'scanner_stuck_owners{job="scanner",instance="a",profile="p"}', values: 0x300}
      - *b_up
      - {series: 'scanner_status_age_seconds{job="scanner",instance="b",profile="p"}', values: 90000x300}
      - *b_running
      - &b_source_on {series: 'scanner_source_paused{job="scanner",instance="b",profile="p",source="s"}', values: 0x300}
      - {series: 'scanner_database_up{job="scanner",instance="b"}', values: 0x300}
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 90000x300}
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="b",profile="p",source="s"}', values: 90000x300}
      - {series: 'scanner_stuck_owners{job="scanner",instance="b",profile="p"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerGaugesStale",instance="b",profile="p"}', value: 1}

  - name: "ScannerGaugesStale is quiet: a slow count"
    interval: 1m
    input_series:
      - *a_up
      - {series: 'scanner_status_age_seconds{job="scanner",instance="a",profile="p"}', values: 35x300}
      - *a_running
      - {series: 'scanner_database_up{job="scanner",instance="a"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerCursorStalled fires: no page in mid-sweep"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
      - *b_up
      - &b_fresh {series: 'scanner_status_age_seconds{job="scanner",instance="b",profile="p"}', values: 1x300}
      - *b_running
      - *b_source_on
      - {series: 'scanner_cursor_calls{job="scanner",instance="b",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="b",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerCursorStalled",profile="p",source="s"}', value: 1}

  - name: "ScannerCursorStalled is quiet: resting between sweeps"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerCursorStalled is quiet: a page every 4 minutes"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 0x3 1x3 2x3 3x3 4x3 5x3 6x3 7x3 8x3 9x3 10x3 11x3 12x3 13x3 14x3 15x3}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerCursorStalled is quiet: held"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_held{job="scanner",instance="a",profile="p",hold="h"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: "ScannerSourceFailing fires: and is not also called stalled"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_source_failures{job="scanner",instance="a",profile="p",source="s"}', values: 4x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_source_failures{job="scanner",instance="b",profile="p",source="s"}', values: 4x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="b",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="b",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerSourceFailing",profile="p",source="s"}', value: 1}

  - name: "ScannerSourceFailing is quiet: it recovered"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_source_failures{job="scanner",instance="a",profile="p",source="s"}', values: 0x45 2x9 0x9}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerCoverageTooOld fires: over a day"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 90000x300}
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="b",profile="p",source="s"}', values: 90000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerCoverageTooOld",profile="p",source="s"}', value: 1}

  - name: "ScannerCoverageTooOld is quiet: replicas' ages are not summed"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 80000x300}
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="b",profile="p",source="s"}', values: 80000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerCoverageTooOld fires: no first sweep in a day"
    interval: 1m
    input_series:
      - {series: 'up{job="scanner",instance="a"}', values: 1x1480}
      - {series: 'scanner_status_age_seconds{job="scanner",instance="a",profile="p"}', values: 1x1480}
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 0x1480}
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 0x1480}
      - {series: 'scanner_cursor_sweep{job="scanner",instance="a",profile="p",source="s"}', values: 0x1480}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 1480m
        exp_samples:
          - {labels: '{alertname="ScannerCoverageTooOld",profile="p",source="s"}', value: 1}

  - name: "ScannerCoverageTooOld is quiet: a new source"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_cursor_sweep{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples: []

  - name: "ScannerOldRetries fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 4000x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 4000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerOldRetries",profile="p"}', value: 1}

  - name: "ScannerOldRetries is quiet: within the limit"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 3000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerRolloverBacklog fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_rollover_oldest_due_age_seconds{job="scanner",instance="a",profile="p"}', values: 4000x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_rollover_oldest_due_age_seconds{job="scanner",instance="b",profile="p"}', values: 4000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerRolloverBacklog",profile="p"}', value: 1}

  - name: "ScannerRolloverBacklog is quiet: within the limit"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_rollover_oldest_due_age_seconds{job="scanner",instance="a",profile="p"}', values: 3000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerCatalogBacklog fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_catalog_pending_scopes{job="scanner",instance="a",profile="p"}', values: 2x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_catalog_pending_scopes{job="scanner",instance="b",profile="p"}', values: 2x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 130m
        exp_samples:
          - {labels: '{alertname="ScannerCatalogBacklog",profile="p"}', value: 1}

  - name: "ScannerCatalogBacklog is quiet: it cleared in between"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_catalog_pending_scopes{job="scanner",instance="a",profile="p"}', values: 2x60 0x9 2x90}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 130m
        exp_samples: []

  - name: "ScannerOutboxNotDraining fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_outbox_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 1000x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_outbox_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 1000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerOutboxNotDraining",profile="p"}', value: 1}

  - name: "ScannerOutboxNotDraining is quiet: within the limit"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_outbox_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 800x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerRelayFailing fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_outbox_failing_jobs{job="scanner",instance="a",profile="p"}', values: 3x300}
      - {series: 'scanner_relay_attempts_total{job="scanner",instance="a",profile="p",outcome="failed"}', values: 0+1x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_outbox_failing_jobs{job="scanner",instance="b",profile="p"}', values: 3x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerRelayFailing",profile="p"}', value: 1}

  - name: "ScannerRelayFailing is quiet: the jobs got through"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_outbox_failing_jobs{job="scanner",instance="a",profile="p"}', values: 3x50 0x200}
      - {series: 'scanner_relay_attempts_total{job="scanner",instance="a",profile="p",outcome="failed"}', values: 0+1x50 50x200}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerRelayFailing is quiet: the scanner no longer relays"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_outbox_failing_jobs{job="scanner",instance="a",profile="p"}', values: 3x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerRelayFailing is quiet: paused"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 1x300}
      - {series: 'scanner_outbox_failing_jobs{job="scanner",instance="a",profile="p"}', values: 3x300}
      - {series: 'scanner_relay_attempts_total{job="scanner",instance="a",profile="p",outcome="failed"}', values: 0+1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerUnclaimedWork fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_unclaimed_waiting{job="scanner",instance="a",profile="old"}', values: 8x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_unclaimed_waiting{job="scanner",instance="b",profile="old"}', values: 8x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerUnclaimedWork",profile="old"}', value: 1}

  - name: "ScannerUnclaimedWork fires: for a source that has left a loaded profile"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_unclaimed_waiting{job="scanner",instance="a",profile="p"}', values: 8x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerUnclaimedWork",profile="p"}', value: 1}

  - name: "ScannerUnclaimedWork is quiet: another daemon has the profile"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_unclaimed_waiting{job="scanner",instance="a",profile="old"}', values: 8x300}
      - *b_up
      - {series: 'scanner_paused{job="scanner",instance="b",profile="old"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerUnclaimedWork is quiet: nothing waits"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_unclaimed_waiting{job="scanner",instance="a",profile="old"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerStuckOwners fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_stuck_owners{job="scanner",instance="a",profile="p"}', values: 1x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_stuck_owners{job="scanner",instance="b",profile="p"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerStuckOwners",profile="p"}', value: 1}

  - name: "ScannerStuckOwners is quiet: within the limit"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_stuck_owners{job="scanner",instance="a",profile="p"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerDriftReported fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - *b_fresh
      - {series: 'scanner_reported_owners{job="scanner",instance="a",profile="p",source="s"}', values: 2x300}
      - {series: 'scanner_reported_owners{job="scanner",instance="b",profile="p",source="s"}', values: 2x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerDriftReported",profile="p",source="s"}', value: 1}

  - name: "ScannerDriftReported is quiet: the drift was mended"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_reported_owners{job="scanner",instance="a",profile="p",source="s"}', values: 2x50 0x250}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerDriftReported is quiet: the source is paused"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_reported_owners{job="scanner",instance="a",profile="p",source="s"}', values: 2x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerSkippedRows fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_skipped_rows{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_skipped_rows{job="scanner",instance="b",profile="p",source="s"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerSkippedRows",profile="p",source="s"}', value: 1}

  - name: "ScannerSkippedRows is quiet: within the limit"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_skipped_rows{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerHeldTooLong fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_held{job="scanner",instance="a",profile="p",hold="h"}', values: 1x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_held{job="scanner",instance="b",profile="p",hold="h"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="ScannerHeldTooLong",profile="p",hold="h"}', value: 1}

  - name: "ScannerHeldTooLong is quiet: it cleared in between"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_held{job="scanner",instance="a",profile="p",hold="h"}', values: 1x30 0x9 1x60}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples: []

  - name: "ScannerHoldBroken fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_hold_broken{job="scanner",instance="a",profile="p",hold="h"}', values: 1x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_hold_broken{job="scanner",instance="b",profile="p",hold="h"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerHoldBroken",profile="p",hold="h"}', value: 1}

  - name: "ScannerHoldBroken is quiet: within the limit"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_hold_broken{job="scanner",instance="a",profile="p",hold="h"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerFuseBlown fires: and is not called a pause"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_fuse_blown{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_source_paused{job="scanner",instance="b",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_fuse_blown{job="scanner",instance="b",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="b",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="b",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 250m
        exp_samples:
          - {labels: '{alertname="ScannerFuseBlown",profile="p",source="s"}', value: 1}

  - name: "ScannerFuseBlown is quiet: a deliberate pause of the source"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_fuse_blown{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerPausedTooLong fires: alone, for a paused profile"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 1x300}
      - *a_source_on
      - {series: 'scanner_source_failures{job="scanner",instance="a",profile="p",source="s"}', values: 3x300}
      - {series: 'scanner_fuse_blown{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 9000x300}
      - {series: 'scanner_rollover_oldest_due_age_seconds{job="scanner",instance="a",profile="p"}', values: 9000x300}
      - {series: 'scanner_catalog_pending_scopes{job="scanner",instance="a",profile="p"}', values: 1x300}
      - {series: 'scanner_outbox_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 9000x300}
      - {series: 'scanner_stuck_owners{job="scanner",instance="a",profile="p"}', values: 1x300}
      - {series: 'scanner_held{job="scanner",instance="a",profile="p",hold="h"}', values: 1x300}
      - {series: 'scanner_hold_broken{job="scanner",instance="a",profile="p",hold="h"}', values: 1x300}
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 90000x300}
      - {series: 'scanner_skipped_rows{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
      - *b_up
      - *b_fresh
      - {series: 'scanner_paused{job="scanner",instance="b",profile="p"}', values: 1x300}
      - *b_source_on
      - {series: 'scanner_source_failures{job="scanner",instance="b",profile="p",source="s"}', values: 3x300}
      - {series: 'scanner_fuse_blown{job="scanner",instance="b",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_retry_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 9000x300}
      - {series: 'scanner_rollover_oldest_due_age_seconds{job="scanner",instance="b",profile="p"}', values: 9000x300}
      - {series: 'scanner_catalog_pending_scopes{job="scanner",instance="b",profile="p"}', values: 1x300}
      - {series: 'scanner_outbox_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 9000x300}
      - {series: 'scanner_stuck_owners{job="scanner",instance="b",profile="p"}', values: 1x300}
      - {series: 'scanner_held{job="scanner",instance="b",profile="p",hold="h"}', values: 1x300}
      - {series: 'scanner_hold_broken{job="scanner",instance="b",profile="p",hold="h"}', values: 1x300}
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="b",profile="p",source="s"}', values: 90000x300}
      - {series: 'scanner_skipped_rows{job="scanner",instance="b",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="b",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="b",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 250m
        exp_samples:
          - {labels: '{alertname="ScannerPausedTooLong",profile="p"}', value: 1}

  - name: "ScannerPausedTooLong fires: alone, for a paused source"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_source_failures{job="scanner",instance="a",profile="p",source="s"}', values: 3x300}
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 90000x300}
      - {series: 'scanner_skipped_rows{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 250m
        exp_samples:
          - {labels: '{alertname="ScannerPausedTooLong",profile="p",source="s"}', value: 1}

  - name: "ScannerPausedTooLong is quiet: a shorter pause of the profile"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 1x300}
      - *a_source_on
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 90000x300}
      - {series: 'scanner_skipped_rows{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 200m
        exp_samples: []

  - name: "ScannerPausedTooLong is quiet: a shorter pause of the source"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_coverage_age_seconds{job="scanner",instance="a",profile="p",source="s"}', values: 90000x300}
      - {series: 'scanner_skipped_rows{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_cursor_calls{job="scanner",instance="a",profile="p",source="s"}', values: 7x300}
      - {series: 'scanner_cursor_progress_ratio{job="scanner",instance="a",profile="p",source="s"}', values: 0.5x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 200m
        exp_samples: []

  - name: "ScannerCronJobActive fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_cron_job_active{job="scanner",instance="a",profile="p",job_name="j"}', values: 1x300}
      - *b_up
      - *b_fresh
      - *b_running
      - {series: 'scanner_cron_job_active{job="scanner",instance="b",profile="p",job_name="j"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerCronJobActive",profile="p",job_name="j"}', value: 1}

  - name: "ScannerCronJobActive is quiet: the job was taken over"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_cron_job_active{job="scanner",instance="a",profile="p",job_name="j"}', values: 1x56 stale}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerCronJobActive is quiet: paused after a handback"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 1x300}
      - {series: 'scanner_cron_job_active{job="scanner",instance="a",profile="p",job_name="j"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerLogLinesDropped fires: for that replica, even in a pause"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 1x300}
      - {series: 'scanner_log_lines_dropped_total{job="scanner",instance="a"}', values: 0x52 1x200}
      - *b_up
      - {series: 'scanner_log_lines_dropped_total{job="scanner",instance="b"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerLogLinesDropped",instance="a"}', value: 1}

  - name: "ScannerLogLinesDropped is quiet: the loss is old"
    interval: 1m
    input_series:
      - *a_up
      - {series: 'scanner_log_lines_dropped_total{job="scanner",instance="a"}', values: 0x30 500x200}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerLogLinesDropped is quiet: a restart resets the count"
    interval: 1m
    input_series:
      - *a_up
      - {series: 'scanner_log_lines_dropped_total{job="scanner",instance="a"}', values: 500x52 0x200}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerDriftRising fires: sweeps and watching add up, across replicas"
    interval: 5m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="sweep"}', values: 0x96 1+1x50}
      - {series: 'scanner_findings_total{job="scanner",instance="b",profile="p",source="s",kind="wrong",found_by="watch"}', values: 0x96 1+1x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 620m
        exp_samples:
          - {labels: '{alertname="ScannerDriftRising",profile="p",source="s"}', value: 1}

  - name: "ScannerDriftRising fires: three times a steady rate"
    interval: 5m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="watch"}', values: 0+10x96 990+30x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 620m
        exp_samples:
          - {labels: '{alertname="ScannerDriftRising",profile="p",source="s"}', value: 1}

  - name: "ScannerDriftRising is quiet: watching takes over from sweeps"
    interval: 5m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="sweep"}', values: 0+10x96 960x50}
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="watch"}', values: 0x96 10+10x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 620m
        exp_samples: []

  - name: "ScannerDriftRising is quiet: a handful"
    interval: 5m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="sweep"}', values: 0x96 1+1x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 620m
        exp_samples: []

  - name: "ScannerDriftRising is quiet: a rare sweep finds as much as the last"
    interval: 5m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="sweep"}', values: 0x6 500x107 1100x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 620m
        exp_samples: []

  - name: "ScannerDriftRising is quiet: the first sweep's backlog"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="sweep"}', values: 0+1000x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples: []

  - name: "ScannerDriftRising is quiet: a restart resets the count"
    interval: 5m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_findings_total{job="scanner",instance="a",profile="p",source="s",kind="wrong",found_by="sweep"}', values: 0+10x112 0+10x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 620m
        exp_samples: []

  - name: "ScannerRepairsNotHealing fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_verifications_total{job="scanner",instance="a",profile="p",source="s",outcome="unhealed"}', values: 0x30 1x200}
      - {series: 'scanner_verifications_total{job="scanner",instance="b",profile="p",source="s",outcome="unhealed"}', values: 0x30 2x200}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ScannerRepairsNotHealing",profile="p",source="s"}', value: 1}

  - name: "ScannerRepairsNotHealing is quiet: every repair since has healed"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_verifications_total{job="scanner",instance="a",profile="p",source="s",outcome="unhealed"}', values: 0x10 4x200}
      - {series: 'scanner_verifications_total{job="scanner",instance="a",profile="p",source="s",outcome="healed"}', values: 0+5x200}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: "ScannerRepairsNotHealing is quiet: the source is paused"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_verifications_total{job="scanner",instance="a",profile="p",source="s",outcome="unhealed"}', values: 0x30 1x200}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: "ScannerWatchBlind fires: once for two replicas"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_watch_blind{job="scanner",instance="b",profile="p",source="s"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerWatchBlind",profile="p",source="s"}', value: 1}

  - name: "ScannerWatchBlind is quiet: a migration, and then install"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 0x20 1x8 0x60}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerWatchBlind is quiet: the watch was removed"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 1x26 stale}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerWatchLate fires: though an unwatched source is paused"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - *b_up
      - *b_fresh
      - *b_running
      - *b_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
      - {series: 'scanner_watch_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 0+30x300}
      - {series: 'scanner_watch_oldest_age_seconds{job="scanner",instance="b",profile="p"}', values: 0+30x300}
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="other"}', values: 1x300}
      - {series: 'scanner_held{job="scanner",instance="a",profile="p",hold="h"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerWatchLate",profile="p"}', value: 1}

  - name: "ScannerWatchLate is quiet: a burst is worked off"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
      - {series: 'scanner_watch_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 1x23 90x6 1x60}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerWatchLate is quiet: the profile is paused"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 1x300}
      - *a_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
      - {series: 'scanner_watch_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 0+60x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerWatchLate is quiet: a hold"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_watch_blind{job="scanner",instance="a",profile="p",source="s"}', values: 0x300}
      - {series: 'scanner_watch_oldest_age_seconds{job="scanner",instance="a",profile="p"}', values: 0+60x300}
      - {series: 'scanner_held{job="scanner",instance="a",profile="p",hold="h"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerDataWrong fires"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="wrong"}', values: 1x300}
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="right"}', values: 0x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerDataWrong", profile="p", source="s"}', value: 1}

  - name: "ScannerDataWrong is quiet: the drift is being mended"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="wrong"}', values: 1x9 0x290}
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="mending"}', values: 0x9 1x290}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerDataWrong is quiet: another alert names the reason"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - *a_source_on
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="wrong"}', values: 1x300}
      - {series: 'scanner_reported_owners{job="scanner",instance="a",profile="p",source="s"}', values: 3x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerDriftReported", profile="p", source="s"}', value: 1}

  - name: "ScannerDataWrong is quiet: the source is paused"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 1x300}
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="wrong"}', values: 1x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: "ScannerStandingUnknown fires"
    interval: 1m
    input_series:
      - &a_up_for_a_day {series: 'up{job="scanner",instance="a"}', values: 1x1500}
      - &a_fresh_for_a_day {series: 'scanner_status_age_seconds{job="scanner",instance="a",profile="p"}', values: 1x1500}
      - &a_running_for_a_day {series: 'scanner_paused{job="scanner",instance="a",profile="p"}', values: 0x1500}
      - &a_source_on_for_a_day {series: 'scanner_source_paused{job="scanner",instance="a",profile="p",source="s"}', values: 0x1500}
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="unknown"}', values: 1x1500}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="ScannerStandingUnknown", profile="p", source="s"}', value: 1}

  - name: "ScannerStandingUnknown is quiet: a sweep vouched for it meanwhile"
    interval: 1m
    input_series:
      - *a_up_for_a_day
      - *a_fresh_for_a_day
      - *a_running_for_a_day
      - *a_source_on_for_a_day
      - {series: 'scanner_standing{job="scanner",instance="a",profile="p",source="s",standing="unknown"}', values: 1x700 0x20 1x780}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples: []

  - name: "ScannerNoticesNotSent fires"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_notices_waiting{job="scanner",instance="a",profile="p"}', values: 2x300}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ScannerNoticesNotSent", profile="p"}', value: 1}

  - name: "ScannerNoticesNotSent is quiet: the service came back"
    interval: 1m
    input_series:
      - *a_up
      - *a_fresh
      - *a_running
      - {series: 'scanner_notices_waiting{job="scanner",instance="a",profile="p"}', values: 1x9 0x290}
    promql_expr_test:
      - expr: sum without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
