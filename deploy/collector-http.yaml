# An OpenTelemetry Collector that forwards spans to driftline over HTTP, and queues them while it is down.
# Run it with: otelcol-contrib --config collector-http.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:14318 # driftline has 4318

exporters:
  otlphttp/driftline:
    endpoint: ${env:DRIFTLINE_URL:-http://127.0.0.1:4318}
    headers:
      Authorization: Bearer ${env:DRIFTLINE_WRITE_TOKEN:-none}
    sending_queue:
      # With several, batches overtake one another after an outage, and their spans come late.
      num_consumers: 1

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlphttp/driftline]
