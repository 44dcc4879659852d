# The scrape job must be named "scanner", and profile names must be unique within it.
# Stored gauges are the same on every replica, so the rules take their max and never sum them.
groups:
  - name: scanner
    rules:
      # Ages go on growing on a replica that cannot read the database, so only fresh replicas count.
      - record: scanner:fresh
        expr: |
          scanner_status_age_seconds{job="scanner"} < 120

      # A deliberate pause silences the alerts that join on these two.
      - record: scanner:profile_running
        expr: |
          max by (profile) (scanner_paused and on (instance, profile) scanner:fresh) == 0

      - record: scanner:source_running
        expr: |
          max by (profile, source) (scanner_source_paused and on (instance, profile) scanner:fresh) == 0
          and on (profile) scanner:profile_running

      # One series per source, so that its history outlives any replica.
      - record: scanner:cursor_calls
        expr: |
          max by (profile, source) (scanner_cursor_calls and on (instance, profile) scanner:fresh)

      # A source has no coverage age until its first sweep finishes.
      - record: scanner:source_unswept
        expr: |
          max by (profile, source) (scanner_cursor_sweep and on (instance, profile) scanner:fresh) == 0

      # Sweeps and watching together, since what one mends the other never finds.
      - record: scanner:findings_1h
        expr: |
          sum by (profile, source) (increase(scanner_findings_total{job="scanner"}[1h]))

      - alert: ScannerAbsent
        expr: |
          absent(up{job="scanner"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No scanner answers Prometheus"
          runbook_url: docs/operate/runbooks.md#scannerabsent

      - alert: ScannerDatabaseDown
        expr: |
          max(scanner_database_up{job="scanner"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No scanner reaches the database"
          runbook_url: docs/operate/runbooks.md#scannerdatabasedown

      - alert: ScannerGaugesStale
        expr: |
          scanner_status_age_seconds{job="scanner"} >= 120
          unless on () max(scanner_database_up{job="scanner"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the state of {{ $labels.profile }}"
          runbook_url: docs/operate/runbooks.md#scannergaugesstale

      - alert: ScannerCursorStalled
        expr: |
          changes(scanner:cursor_calls[15m]) == 0
          and max by (profile, source) (scanner_cursor_progress_ratio and on (instance, profile) scanner:fresh) < 1
          and on (profile, source) scanner:source_running
          unless max by (profile, source) (scanner_source_failures and on (instance, profile) scanner:fresh) > 0
          unless on (profile) max by (profile) (scanner_held and on (instance, profile) scanner:fresh) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} has stopped in mid-sweep"
          runbook_url: docs/operate/runbooks.md#scannercursorstalled

      - alert: ScannerSourceFailing
        expr: |
          max by (profile, source) (scanner_source_failures and on (instance, profile) scanner:fresh) > 0
          and on (profile, source) scanner:source_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The check of {{ $labels.profile }}/{{ $labels.source }} keeps failing"
          runbook_url: docs/operate/runbooks.md#scannersourcefailing

      - alert: ScannerCoverageTooOld
        expr: |
          (
            max by (profile, source) (scanner_coverage_age_seconds and on (instance, profile) scanner:fresh) > 86400
            or (scanner:source_unswept and last_over_time(scanner:source_unswept[1h] offset 1d))
          )
          and on (profile, source) scanner:source_running
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} has rows unchecked for over a day"
          runbook_url: docs/operate/runbooks.md#scannercoveragetooold

      - alert: ScannerOldRetries
        expr: |
          max by (profile) (scanner_retry_oldest_age_seconds and on (instance, profile) scanner:fresh) > 3600
          and on (profile) scanner:profile_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A repair of {{ $labels.profile }} has failed for over an hour"
          runbook_url: docs/operate/runbooks.md#scanneroldretries

      - alert: ScannerRolloverBacklog
        expr: |
          max by (profile) (scanner_rollover_oldest_due_age_seconds and on (instance, profile) scanner:fresh) > 3600
          and on (profile) scanner:profile_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The rollover of {{ $labels.profile }} is over an hour late"
          runbook_url: docs/operate/runbooks.md#scannerrolloverbacklog

      - alert: ScannerCatalogBacklog
        expr: |
          max by (profile) (scanner_catalog_pending_scopes and on (instance, profile) scanner:fresh) > 0
          and on (profile) scanner:profile_running
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Catalog changes of {{ $labels.profile }} are not getting through"
          runbook_url: docs/operate/runbooks.md#scannercatalogbacklog

      - alert: ScannerOutboxNotDraining
        expr: |
          max by (profile) (scanner_outbox_oldest_age_seconds and on (instance, profile) scanner:fresh) > 900
          and on (profile) scanner:profile_running
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The outbox of {{ $labels.profile }} is not draining"
          runbook_url: docs/operate/runbooks.md#scanneroutboxnotdraining

      # Failed attempts must be recent: jobs keep their count after a change to a relay of your own.
      # A job's backoff reaches 15 minutes, and the wait that an endpoint may ask for, an hour.
      - alert: ScannerRelayFailing
        expr: |
          max by (profile) (scanner_outbox_failing_jobs and on (instance, profile) scanner:fresh) > 0
          and sum by (profile) (increase(scanner_relay_attempts_total{job="scanner",outcome="failed"}[65m])) > 0
          and on (profile) scanner:profile_running
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The webhook or broker of {{ $labels.profile }} does not take its jobs"
          runbook_url: docs/operate/runbooks.md#scannerrelayfailing

      # Daemons may share a database and load different profiles. A loaded one has scanner_paused.
      - alert: ScannerUnclaimedWork
        expr: |
          (max by (profile) (scanner_unclaimed_waiting and on (instance) scanner:fresh) > 0
            unless on (profile) scanner_paused{job="scanner"})
          or min by (profile) (scanner_unclaimed_waiting and on (instance, profile) scanner:fresh) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Work waits for {{ $labels.profile }}, or a source of it, that no scanner has loaded"
          runbook_url: docs/operate/runbooks.md#scannerunclaimedwork

      - alert: ScannerStuckOwners
        expr: |
          max by (profile) (scanner_stuck_owners and on (instance, profile) scanner:fresh) > 0
          and on (profile) scanner:profile_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Repairs do not mend some owners of {{ $labels.profile }}"
          runbook_url: docs/operate/runbooks.md#scannerstuckowners

      - alert: ScannerDriftReported
        expr: |
          max by (profile, source) (scanner_reported_owners and on (instance, profile) scanner:fresh) > 0
          and on (profile, source) scanner:source_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} has drift that it only reports"
          runbook_url: docs/operate/runbooks.md#scannerdriftreported

      # Against the busiest hour and not the mean, so that a nightly sweep or batch is no news.
      # A new source has no such hour, so the backlog of its first sweep fires nothing.
      - alert: ScannerDriftRising
        expr: |
          scanner:findings_1h >= 20
          and scanner:findings_1h > 2 * max_over_time(scanner:findings_1h[2d] offset 6h)
          and on (profile, source) scanner:source_running
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} finds over twice its usual drift"
          runbook_url: docs/operate/runbooks.md#scannerdriftrising

      - alert: ScannerRepairsNotHealing
        expr: |
          sum by (profile, source) (increase(scanner_verifications_total{job="scanner",outcome="unhealed"}[1h])) > 0
          and on (profile, source) scanner:source_running
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Repairs of {{ $labels.profile }}/{{ $labels.source }} are delivered, and do not heal"
          runbook_url: docs/operate/runbooks.md#scannerrepairsnothealing

      - alert: ScannerWatchBlind
        expr: |
          max by (profile, source) (scanner_watch_blind and on (instance, profile) scanner:fresh) == 1
          and on (profile, source) scanner:source_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A trigger of {{ $labels.profile }}/{{ $labels.source }} misses writes"
          runbook_url: docs/operate/runbooks.md#scannerwatchblind

      # The age is the whole profile's, and grows while any watched source is paused.
      # Only a watched source has scanner_watch_blind.
      - alert: ScannerWatchLate
        expr: |
          max by (profile) (scanner_watch_oldest_age_seconds and on (instance, profile) scanner:fresh) > 60
          and on (profile) scanner:profile_running
          unless on (profile) (scanner_held and on (instance, profile) scanner:fresh) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Watched changes of {{ $labels.profile }} wait over a minute"
          runbook_url: docs/operate/runbooks.md#scannerwatchlate

      - alert: ScannerSkippedRows
        expr: |
          max by (profile, source) (scanner_skipped_rows and on (instance, profile) scanner:fresh) > 0
          and on (profile, source) scanner:source_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} steps over rows that fail its check"
          runbook_url: docs/operate/runbooks.md#scannerskippedrows

      - alert: ScannerFuseBlown
        expr: |
          max by (profile, source) (scanner_fuse_blown and on (instance, profile) scanner:fresh) == 1
          and on (profile) scanner:profile_running
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} paused itself at max_findings"
          runbook_url: docs/operate/runbooks.md#scannerfuseblown

      # Whatever leaves a source wrong, unless an alert that names the reason is on.
      - alert: ScannerDataWrong
        expr: |
          max by (profile, source) (scanner_standing{standing="wrong"} and on (instance, profile) scanner:fresh) == 1
          and on (profile, source) scanner:source_running
          unless on (profile, source) ALERTS{alertname=~"ScannerDriftReported|ScannerRepairsNotHealing"}
          unless on (profile) ALERTS{alertname="ScannerStuckOwners"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}/{{ $labels.source }} has drift that nothing is going to mend"
          runbook_url: docs/operate/runbooks.md#scannerdatawrong

      # A source that has not finished its first sweep is left to ScannerCoverageTooOld.
      - alert: ScannerStandingUnknown
        expr: |
          max by (profile, source) (scanner_standing{standing="unknown"} and on (instance, profile) scanner:fresh) == 1
          and on (profile, source) scanner:source_running
          unless on (profile, source) scanner:source_unswept
          unless on (profile, source) ALERTS{alertname=~"Scanner(SourceFailing|CoverageTooOld|SkippedRows|WatchBlind)", alertstate="firing"}
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "No sweep has vouched for {{ $labels.profile }}/{{ $labels.source }} for a day"
          runbook_url: docs/operate/runbooks.md#scannerstandingunknown

      # A pause does not silence it, since notices go on under one.
      - alert: ScannerNoticesNotSent
        expr: |
          max by (profile) (scanner_notices_waiting and on (instance, profile) scanner:fresh) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Notices about {{ $labels.profile }} are not reaching people"
          runbook_url: docs/operate/runbooks.md#scannernoticesnotsent

      - alert: ScannerPausedTooLong
        expr: |
          max by (profile) (scanner_paused and on (instance, profile) scanner:fresh) == 1
          or (
            max by (profile, source) (scanner_source_paused and on (instance, profile) scanner:fresh) == 1
            unless max by (profile, source) (scanner_fuse_blown and on (instance, profile) scanner:fresh) == 1
          )
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }}{{ with $labels.source }}/{{ . }}{{ end }} has been paused for 4 hours"
          runbook_url: docs/operate/runbooks.md#scannerpausedtoolong

      - alert: ScannerHeldTooLong
        expr: |
          max by (profile, hold) (scanner_held and on (instance, profile) scanner:fresh) == 1
          and on (profile) scanner:profile_running
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Hold {{ $labels.hold }} of {{ $labels.profile }} has stopped pages for an hour"
          runbook_url: docs/operate/runbooks.md#scannerheldtoolong

      - alert: ScannerHoldBroken
        expr: |
          max by (profile, hold) (scanner_hold_broken and on (instance, profile) scanner:fresh) == 1
          and on (profile) scanner:profile_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hold {{ $labels.hold }} of {{ $labels.profile }} cannot be read"
          runbook_url: docs/operate/runbooks.md#scannerholdbroken

      # After a handback the jobs are meant to run, and the scanner is paused or stopped.
      - alert: ScannerCronJobActive
        expr: |
          max by (profile, job_name) (scanner_cron_job_active and on (instance, profile) scanner:fresh) == 1
          and on (profile) scanner:profile_running
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cron job {{ $labels.job_name }} runs side by side with {{ $labels.profile }}"
          runbook_url: docs/operate/runbooks.md#scannercronjobactive

      - alert: ScannerLogLinesDropped
        expr: |
          increase(scanner_log_lines_dropped_total{job="scanner"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops log lines, because its stderr is not being read"
          runbook_url: docs/operate/runbooks.md#scannerloglinesdropped
