# After gateway.yaml: spreads sessions over several gateways. Needs the contrib distribution.
# Only some spans name their session, so each trace is gathered first, and its resource gets the name.
processors:
  groupbytrace:
    wait_duration: ${env:GATEWAY_GATHER:-60s} # Longer than a run.
  groupbyattrs: {} # Joins a trace's spans under one resource.
  transform/session:
    error_mode: ignore
    trace_statements:
      - context: span
        statements:
          # The earliest span decides, since an agent inside a tool has a session of its own.
          - set(span.cache["session"], span.attributes["gcp.vertex.agent.session_id"])
          - set(span.cache["session"], span.attributes["session.id"]) where span.attributes["session.id"] != nil
          - set(span.cache["session"], span.attributes["gen_ai.conversation.id"]) where span.attributes["gen_ai.conversation.id"] != nil
          - set(resource.attributes["spanscore.routed_at"], span.start_time_unix_nano) where span.cache["session"] != nil and (resource.attributes["spanscore.routed_at"] == nil or span.start_time_unix_nano < resource.attributes["spanscore.routed_at"])
          - set(resource.attributes["spanscore.route"], span.cache["session"]) where span.cache["session"] != nil and span.start_time_unix_nano == resource.attributes["spanscore.routed_at"]
          - set(resource.attributes["spanscore.route"], span.trace_id.string) where resource.attributes["spanscore.route"] == nil
      - context: resource
        statements:
          - delete_key(resource.attributes, "spanscore.routed_at")

exporters:
  load_balancing:
    routing_key: attributes
    routing_attributes: [spanscore.route]
    retry_on_failure:
      enabled: true
      max_elapsed_time: 0
    sending_queue:
      enabled: true
      storage: file_storage
    protocol:
      otlp:
        headers:
          - name: Authorization
            value: "Bearer ${env:SPANSCORE_GATEWAY_TOKEN:-none}"
        tls:
          insecure: ${env:FLEET_PLAINTEXT:-false}
    resolver:
      dns:
        hostname: ${env:FLEET_HOSTNAME} # A name that resolves to every gateway, each with gRPC on 4317.

service:
  pipelines:
    traces/gateway:
      processors: [memory_limiter, groupbytrace, groupbyattrs, transform/session]
      exporters: [load_balancing]
    logs/gateway:
      exporters: [otlp_http] # The balancer cannot route logs by session, so they pass the gateways by.
      processors: [memory_limiter, transform/content]
