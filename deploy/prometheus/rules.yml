# Every gateway exports the same figures about jobs, so the rules take their maximum.
groups:
  - name: purlin-jobs
    rules:
      - alert: PurlinRegression
        expr: max by (team, series) (purlin_series_regression_ratio and purlin_series_open_regressions > 0)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.series }} has become {{ $value | humanizePercentage }} slower"
          description: "`purlin regressions` names the job and kernel; `purlin jobs accept` ends the alert."

      - alert: PurlinStraggler
        expr: >
          max by (team, series) (purlin_series_straggler_loss_ratio > 0.1
            and time() - purlin_series_last_run_timestamp_seconds < 86400)
        labels:
          severity: info
        annotations:
          summary: "A slow rank costs {{ $labels.series }} {{ $value | humanizePercentage }} of its time"
          description: "`purlin ranks` on its latest job names the host."

  - name: purlin-service
    rules:
      - alert: PurlinDown
        expr: up{job=~".*purlin.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: PurlinCatalogueDown
        expr: purlin_catalogue_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its catalogue"

      - alert: PurlinNoWorker
        expr: max(purlin_workers) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No worker is running, so nothing is stored or merged

      - alert: PurlinDiskFull
        expr: purlin_storage_full{storage!="etcd"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The disk of the {{ $labels.storage }} folder of {{ $labels.instance }} is full"
          description: "Free space there; `purlin jobs health` says how. The server resumes by itself."

      - alert: PurlinEtcdFull
        expr: max(purlin_storage_full{storage="etcd"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: etcd has used up its space quota, so every change is refused
          description: "Compact and defragment it, then run `etcdctl alarm disarm`."

      - alert: PurlinQuotaNearlyUsed
        expr: max by (team) (purlin_quota_used_bytes) > 0.9 * max by (team) (purlin_quota_bytes)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Team {{ $labels.team }} has used over 90% of its quota"
          description: "Past it, pushes are refused and agents keep their captures. See `purlin quota`."

      - alert: PurlinBucketFailing
        expr: purlin_bucket_failing == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot use the bucket that holds the shards"
          description: "Its log gives the store's answer. The server resumes by itself."

      - alert: PurlinJobsDamaged
        expr: max by (team) (purlin_jobs_damaged) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} jobs of team {{ $labels.team }} have a damaged file"
          description: "`purlin jobs health` names them. Put the files back from a backup, or push with --replace."

      - alert: PurlinMergesStuck
        expr: sum(purlin_jobs{state="merging"}) > 0 unless sum(increase(purlin_merges_total[30m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Jobs wait for a merge, and none has ended for half an hour
          description: The workers' logs say why; a full disk is the usual cause.

      - alert: PurlinMergeFailed
        expr: sum(increase(purlin_merges_total{result="failed"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: A job could not be merged
          description: "`purlin jobs --state failed` gives the reason."

      - alert: PurlinUploadsRefused
        expr: sum(rate(purlin_requests_total{call="PutShard", code="RESOURCE_EXHAUSTED"}[10m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Workers keep turning uploads away, for lack of disk space or of capacity

      - alert: PurlinQueriesRefused
        expr: sum by (team) (rate(purlin_queries_refused_total{lane!="peer_ranges"}[10m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The queue of team {{ $labels.team }} stays full, so its queries are refused"
          description: Find the script that floods the server, or add a worker.

      - alert: PurlinQueriesWaitLong
        expr: >
          sum by (team) (rate(purlin_query_wait_seconds_total{lane!="follower"}[30m]))
          / sum by (team) (rate(purlin_queries_admitted_total{lane!="peer_ranges"}[30m])) > 60
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The scans of team {{ $labels.team }} wait over a minute for their turn"
          description: Raise --query-memory-mb if the budget is used up, or add a worker.

      - alert: PurlinJobsUnreadable
        expr: max(purlin_jobs_unreadable) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} stored jobs are damaged"
          description: "`purlin top` names them in its warnings."

  # An agent writes this metric with --metrics-file, for the node exporter's textfile collector.
  - name: purlin-agents
    rules:
      - alert: PurlinAgentSpoolFull
        expr: purlin_agent_spool_full == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The agent's spool on {{ $labels.instance }} is full, so new captures wait"
          description: "`purlin agent status` there gives the cause and the remedy."
