# docker compose up, then set OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 for the agent.
# Grafana is on port 3000, Jaeger on 16686 and Prometheus on 9090, all on loopback.
name: spanscore

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command:
      - --config=/etc/otelcol/base.yaml
      - --config=/etc/otelcol/jaeger.yaml
      - --config=/etc/otelcol/gateway.yaml
    user: "0" # A new volume belongs to root, and the image has no shell with which to change that.
    cap_drop: [ALL]
    environment:
      COLLECTOR_HOST: 0.0.0.0
      COLLECTOR_DATA: /data
      GATEWAY_ENDPOINT: http://gateway:4318
    volumes:
      - ./base.yaml:/etc/otelcol/base.yaml:ro
      - ./backends/jaeger.yaml:/etc/otelcol/jaeger.yaml:ro
      - ./overlays/gateway.yaml:/etc/otelcol/gateway.yaml:ro
      - queue:/data
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]

  # Scores the runs that come without scores. Only the Collector can reach it.
  gateway:
    image: spanscore-gateway:0.1.0
    pull_policy: build
    build:
      context: ..
      dockerfile_inline: |
        FROM python:3.12-slim
        COPY pyproject.toml README.md /source/
        COPY src /source/src
        RUN pip install --no-cache-dir /source && install -d -o nobody /data
        USER nobody
        ENTRYPOINT ["spanscore"]
    command: [serve, --host=0.0.0.0, --endpoint=http://collector:14319, --data-dir=/data]
    cap_drop: [ALL]
    volumes: ["gateway:/data"]

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --enable-feature=exemplar-storage]
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/spanscore.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/spanscore.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/spanscore.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/spanscore.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  gateway:
  queue:
