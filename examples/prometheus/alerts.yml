# Alert rules for psigw's /metrics. They expect the job to be named psigw.
# Gateways on one store report the same backlog, so each rule folds them into one alert.
groups:
  - name: psigw
    rules:
      - alert: PsigwGatewayDown
        expr: up{job="psigw"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The gateway {{ $labels.instance }} does not answer."

      - alert: PsigwStoreDown
        expr: min by (job) (psigw_store_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The store cannot be written, so asynchronous senders get busy."

      - alert: PsigwConfigRefused
        expr: min by (job) (psigw_config_ok) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A changed config was refused, and a restart would fail."

      - alert: PsigwNodeDown
        expr: min by (job, node) (psigw_node_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The node {{ $labels.node }} is down, or deliveries to it keep failing."

      - alert: PsigwLaneBlocked
        expr: max by (job, kind, node, queue) (psigw_blocked) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A lane of the queue {{ $labels.queue }} needs a person. Run psigw monitor health."

      # What waits behind a blocked lane or a node that is down is part of that problem.
      - alert: PsigwBacklogOld
        expr: |
          max by (job, kind, node, queue) (psigw_backlog_age_seconds) > 900
          unless on (job, kind, node, queue) psigw_blocked > 0
          unless on (job, node) psigw_node_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A message has waited in the queue {{ $labels.queue }} for more than 15 minutes."
