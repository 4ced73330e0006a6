# An OpenTelemetry Collector that forwards spans and logs to driftline over HTTP, and queues them while it is down.
# Run it with: otelcol-contrib --config collector-http.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:14318 # driftline has 4318

extensions:
  # The queue outlives a restart. It holds content that driftline has not redacted yet.
  file_storage:
    directory: ${env:DRIFTLINE_QUEUE_DIR:-driftline-queue}
    create_directory: true
    directory_permissions: "0700"

exporters:
  otlp_http/driftline:
    endpoint: ${env:DRIFTLINE_URL:-http://127.0.0.1:4318}
    headers:
      Authorization: Bearer ${env:DRIFTLINE_WRITE_TOKEN:-none}
    sending_queue:
      storage: file_storage
      queue_size: 100000 # batches
      # With several, batches overtake one another after an outage.
      num_consumers: 1
    retry_on_failure:
      max_interval: 10s
      max_elapsed_time: 0 # The default drops a batch after five minutes.

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_http/driftline]
    logs:
      receivers: [otlp]
      exporters: [otlp_http/driftline]
