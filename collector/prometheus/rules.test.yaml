# promtool test rules rules.test.yaml
rule_files:
- rules.yaml
evaluation_interval: 1m
tests:
- name: drift fires
  interval: 1m
  input_series:
  - series: spanscore_drift{job="shop", gen_ai_agent_name="desk", gen_ai_evaluation_name="groundedness"}
    values: 0 0 1 1
  alert_rule_test:
  - alertname: SpanscoreDrift
    eval_time: 3m
    exp_alerts:
    - exp_labels:
        job: shop
        gen_ai_agent_name: desk
        gen_ai_evaluation_name: groundedness
        severity: page
      exp_annotations:
        summary: groundedness of desk is worse than its baseline
        action: Run `spanscore drift --baseline OLD NEW` on the archive. It names the model, prompt, release or tool that the change came with.
- name: no drift is quiet
  interval: 1m
  input_series:
  - series: spanscore_drift{job="shop", gen_ai_agent_name="desk", gen_ai_evaluation_name="groundedness"}
    values: 0+0x5
  alert_rule_test:
  - alertname: SpanscoreDrift
    eval_time: 3m
    exp_alerts: []
- name: 30% failures fire
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+7x60
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="fail"}
    values: 0+3x60
  alert_rule_test:
  - alertname: SpanscoreFailureBurnRate
    eval_time: 30m
    exp_alerts:
    - exp_labels:
        job: shop
        gen_ai_agent_name: desk
        severity: page
      exp_annotations:
        summary: Runs of desk fail at over four times their budget
        action: Look at the dashboard by model and by release, then run `spanscore compare OLD NEW` on the archive. If the alarms are false, run `spanscore tune`.
- name: 5% failures are quiet
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+19x60
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="fail"}
    values: 0+1x60
  alert_rule_test:
  - alertname: SpanscoreFailureBurnRate
    eval_time: 30m
    exp_alerts: []
- name: a few runs are quiet even if all fail
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="fail"}
    values: 0+1x60
  alert_rule_test:
  - alertname: SpanscoreFailureBurnRate
    eval_time: 30m
    exp_alerts: []
- name: a burst that is over is quiet
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+5x60
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="fail"}
    values: 0+20x10 200+0x50
  alert_rule_test:
  - alertname: SpanscoreFailureBurnRate
    eval_time: 30m
    exp_alerts: []
- name: loops fire
  interval: 1m
  input_series:
  - series: spanscore_evaluations_total{job="shop", gen_ai_agent_name="desk", gen_ai_evaluation_name="loop_count", gen_ai_evaluation_score_label="pass"}
    values: 0+8x60
  - series: spanscore_evaluations_total{job="shop", gen_ai_agent_name="desk", gen_ai_evaluation_name="loop_count", gen_ai_evaluation_score_label="fail"}
    values: 0+2x60
  alert_rule_test:
  - alertname: SpanscoreLoops
    eval_time: 30m
    exp_alerts:
    - exp_labels:
        job: shop
        gen_ai_agent_name: desk
        severity: ticket
      exp_annotations:
        summary: desk is going round in circles
        action: Check whether the tool is failing or returning nothing. Guard(max_repeats=2) caps the cost meanwhile.
- name: rare loops are quiet
  interval: 1m
  input_series:
  - series: spanscore_evaluations_total{job="shop", gen_ai_agent_name="desk", gen_ai_evaluation_name="loop_count", gen_ai_evaluation_score_label="pass"}
    values: 0+100x60
  - series: spanscore_evaluations_total{job="shop", gen_ai_agent_name="desk", gen_ai_evaluation_name="loop_count", gen_ai_evaluation_score_label="fail"}
    values: 0+2x60
  alert_rule_test:
  - alertname: SpanscoreLoops
    eval_time: 30m
    exp_alerts: []
- name: a rising unscored share fires
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+9x180 1625+5x90
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="unscored"}
    values: 0+1x180 185+5x90
  alert_rule_test:
  - alertname: SpanscoreUnscoredRising
    eval_time: 4h
    exp_alerts:
    - exp_labels:
        job: shop
        gen_ai_agent_name: desk
        severity: ticket
      exp_annotations:
        summary: More runs of desk go unscored
        action: Look at shed steps and errors on the dashboard, then at the reason on an unscored span. Lower sample_rate if steps are shed.
- name: a steady unscored share is quiet
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+4x270
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="unscored"}
    values: 0+6x270
  alert_rule_test:
  - alertname: SpanscoreUnscoredRising
    eval_time: 4h
    exp_alerts: []
- name: a service that stops fires
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+5x20 100+0x60
  alert_rule_test:
  - alertname: SpanscoreNoData
    eval_time: 60m
    exp_alerts:
    - exp_labels:
        job: shop
        severity: ticket
      exp_annotations:
        summary: No runs are being scored
        action: If the agent has traffic, run `spanscore doctor` in its environment and check the Collector and its scrape.
- name: no series at all fires
  interval: 1m
  input_series: []
  alert_rule_test:
  - alertname: SpanscoreNoData
    eval_time: 20m
    exp_alerts:
    - exp_labels:
        severity: ticket
      exp_annotations:
        summary: No runs are being scored
        action: If the agent has traffic, run `spanscore doctor` in its environment and check the Collector and its scrape.
- name: traffic is quiet
  interval: 1m
  input_series:
  - series: spanscore_runs_total{job="shop", gen_ai_agent_name="desk", spanscore_verdict="pass"}
    values: 0+5x60
  alert_rule_test:
  - alertname: SpanscoreNoData
    eval_time: 60m
    exp_alerts: []
