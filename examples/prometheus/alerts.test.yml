# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: a backlog is its own alert only with no other cause, and once for two gateways
    interval: 1m
    input_series:
      - { series: 'psigw_node_up{job="psigw", instance="a", node="DOWN"}', values: 0x10 }
      - { series: 'psigw_node_up{job="psigw", instance="b", node="DOWN"}', values: 0x10 }
      - { series: 'psigw_node_up{job="psigw", instance="a", node="SLOW"}', values: 1x10 }
      - { series: 'psigw_blocked{job="psigw", instance="a", kind="publication", node="STUCK", queue="Q"}', values: 1x10 }
      - { series: 'psigw_blocked{job="psigw", instance="a", kind="publication", node="SLOW", queue="Q"}', values: 0x10 }
      - { series: 'psigw_backlog_age_seconds{job="psigw", instance="a", kind="publication", node="DOWN", queue="Q"}', values: 1000x10 }
      - { series: 'psigw_backlog_age_seconds{job="psigw", instance="a", kind="publication", node="STUCK", queue="Q"}', values: 1000x10 }
      - { series: 'psigw_backlog_age_seconds{job="psigw", instance="a", kind="publication", node="SLOW", queue="Q"}', values: 1000x10 }
      - { series: 'psigw_backlog_age_seconds{job="psigw", instance="b", kind="publication", node="SLOW", queue="Q"}', values: 1000x10 }
    alert_rule_test:
      - { eval_time: 4m, alertname: PsigwNodeDown, exp_alerts: [] }
      - eval_time: 6m
        alertname: PsigwNodeDown
        exp_alerts:
          - exp_labels: { job: psigw, node: DOWN, severity: warning }
            exp_annotations: { summary: "The node DOWN is down, or deliveries to it keep failing." }
      - eval_time: 6m
        alertname: PsigwLaneBlocked
        exp_alerts:
          - exp_labels: { job: psigw, kind: publication, node: STUCK, queue: Q, severity: warning }
            exp_annotations: { summary: "A lane of the queue Q needs a person. Run psigw monitor health." }
      - eval_time: 6m
        alertname: PsigwBacklogOld
        exp_alerts:
          - exp_labels: { job: psigw, kind: publication, node: SLOW, queue: Q, severity: warning }
            exp_annotations: { summary: "A message has waited in the queue Q for more than 15 minutes." }

  - name: a gateway's own troubles
    interval: 1m
    input_series:
      - { series: 'up{job="psigw", instance="a"}', values: 1x10 }
      - { series: 'up{job="psigw", instance="b"}', values: 0x10 }
      - { series: 'psigw_store_up{job="psigw", instance="a"}', values: 0x10 }
      - { series: 'psigw_config_ok{job="psigw", instance="a"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: PsigwGatewayDown
        exp_alerts:
          - exp_labels: { job: psigw, instance: b, severity: critical }
            exp_annotations: { summary: "The gateway b does not answer." }
      - eval_time: 6m
        alertname: PsigwStoreDown
        exp_alerts:
          - exp_labels: { job: psigw, severity: critical }
            exp_annotations: { summary: "The store cannot be written, so asynchronous senders get busy." }
      - eval_time: 6m
        alertname: PsigwConfigRefused
        exp_alerts:
          - exp_labels: { job: psigw, severity: warning }
            exp_annotations: { summary: "A changed config was refused, and a restart would fail." }
