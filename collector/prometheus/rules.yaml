groups:
  - name: spanscore
    rules:
      - record: agent:spanscore_runs:increase5m
        expr: sum by (job, gen_ai_agent_name, spanscore_verdict) (increase(spanscore_runs_total[5m]))
      - record: agent:spanscore_runs:increase1h
        expr: sum by (job, gen_ai_agent_name, spanscore_verdict) (increase(spanscore_runs_total[1h]))
      - record: agent:spanscore_scored_runs:increase1h
        expr: sum without (spanscore_verdict) (agent:spanscore_runs:increase1h{spanscore_verdict!="unscored"})
      - record: agent:spanscore_failures:ratio5m
        expr: |
          sum without (spanscore_verdict) (agent:spanscore_runs:increase5m{spanscore_verdict="fail"})
          / sum without (spanscore_verdict) (agent:spanscore_runs:increase5m{spanscore_verdict!="unscored"})
      - record: agent:spanscore_failures:ratio1h
        expr: |
          sum without (spanscore_verdict) (agent:spanscore_runs:increase1h{spanscore_verdict="fail"})
          / agent:spanscore_scored_runs:increase1h
      - record: agent:spanscore_unscored:ratio1h
        expr: |
          sum without (spanscore_verdict) (agent:spanscore_runs:increase1h{spanscore_verdict="unscored"})
          / sum without (spanscore_verdict) (agent:spanscore_runs:increase1h)
      - record: step:spanscore_loop_counts:increase15m
        expr: |
          sum by (job, gen_ai_agent_name, gen_ai_tool_name, gen_ai_evaluation_score_label) (
            increase(spanscore_evaluations_total{gen_ai_evaluation_name="loop_count"}[15m])
          )

      - alert: SpanscoreDrift
        expr: max by (job, gen_ai_agent_name, gen_ai_evaluation_name) (spanscore_drift) == 1
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.gen_ai_evaluation_name }} of {{ $labels.gen_ai_agent_name }} is worse than its baseline"
          action: Run `spanscore drift --baseline OLD NEW` on the archive. It names the model, prompt, release or tool that the change came with.

      # The budget is 5% of scored runs. This is four times that, both over the hour and still now.
      - alert: SpanscoreFailureBurnRate
        expr: |
          agent:spanscore_failures:ratio1h > 4 * 0.05
          and agent:spanscore_failures:ratio5m > 4 * 0.05
          and agent:spanscore_scored_runs:increase1h >= 50
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Runs of {{ $labels.gen_ai_agent_name }} fail at over four times their budget"
          action: Look at the dashboard by model and by release, then run `spanscore compare OLD NEW` on the archive. If the alarms are false, run `spanscore tune`.

      - alert: SpanscoreLoops
        expr: |
          sum without (gen_ai_evaluation_score_label) (step:spanscore_loop_counts:increase15m{gen_ai_evaluation_score_label="fail"}) >= 10
          and
          sum without (gen_ai_evaluation_score_label) (step:spanscore_loop_counts:increase15m{gen_ai_evaluation_score_label="fail"})
          / sum without (gen_ai_evaluation_score_label) (step:spanscore_loop_counts:increase15m) > 0.1
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $labels.gen_ai_agent_name }} is going round in circles"
          action: Check whether the tool is failing or returning nothing. Guard(max_repeats=2) caps the cost meanwhile.

      # Small talk is unscored, so the level says little. A rise over the day before does.
      - alert: SpanscoreUnscoredRising
        expr: |
          (
            agent:spanscore_unscored:ratio1h
            - (avg_over_time(agent:spanscore_unscored:ratio1h[1d] offset 1h) or 0 * agent:spanscore_unscored:ratio1h + 0.3)
          ) > 0.2
          and sum without (spanscore_verdict) (agent:spanscore_runs:increase1h) >= 50
        for: 10m
        labels:
          severity: ticket
        annotations:
          summary: "More runs of {{ $labels.gen_ai_agent_name }} go unscored"
          action: Look at shed steps and errors on the dashboard, then at the reason on an unscored span. Lower sample_rate if steps are shed.

      - alert: SpanscoreNoData
        expr: |
          (
            sum by (job) (increase(spanscore_runs_total[6h])) > 0
            unless sum by (job) (increase(spanscore_runs_total[15m])) > 0
          )
          or absent(spanscore_runs_total)
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: No runs are being scored
          action: If the agent has traffic, run `spanscore doctor` in its environment and check the Collector and its scrape.
