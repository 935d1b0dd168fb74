# Sends traces and logs through `spanscore serve` first. They come back scored, and go on as before.
#
#   spanscore serve --http-port 14318 --grpc-port 14317 --endpoint http://127.0.0.1:14319
receivers:
  otlp/scored:
    protocols:
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:${env:COLLECTOR_SCORED_PORT:-14319}
        max_request_body_size: 67108864

exporters:
  otlp_http/gateway:
    endpoint: ${env:GATEWAY_ENDPOINT:-http://127.0.0.1:14318}
    headers:
      - name: Authorization
        value: "Bearer ${env:SPANSCORE_GATEWAY_TOKEN:-none}"
    retry_on_failure:
      initial_interval: 1s
      max_elapsed_time: 0
    sending_queue:
      storage: file_storage
      queue_size: 10000

service:
  pipelines:
    traces/gateway:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/gateway]
    logs/gateway:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/gateway]
    traces:
      receivers: [otlp/scored]
    logs:
      receivers: [otlp/scored]
    metrics:
      receivers: [otlp, otlp/scored]
