# An OpenTelemetry Collector that writes spans and logs to Kafka, for `driftline serve --collector-topic otlp_spans`.
# Run it with: otelcol-contrib --config collector-kafka.yaml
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
  kafka:
    brokers: ["${env:DRIFTLINE_KAFKA:-127.0.0.1:9092}"]
    traces:
      topic: ${env:DRIFTLINE_COLLECTOR_TOPIC:-otlp_spans}
      encoding: otlp_proto
    logs:
      topic: ${env:DRIFTLINE_COLLECTOR_TOPIC:-otlp_spans}
      encoding: otlp_json # In protobuf, logs cannot be told from spans.
    # One partition for each trace keeps its records together, however far behind driftline is.
    partition_traces_by_id: true
    partition_logs_by_trace_id: true
    sending_queue:
      storage: file_storage
      queue_size: 100000 # batches
      # With several, batches overtake one another after an outage.
      num_consumers: 1
    retry_on_failure:
      max_interval: 10s
      max_elapsed_time: 0 # The default drops a batch after five minutes.
    producer:
      required_acks: -1
      compression: zstd
      # The Collector drops a larger record. The topic's max.message.bytes must allow this size too.
      max_message_bytes: 16000000

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [kafka]
    logs:
      receivers: [otlp]
      exporters: [kafka]
