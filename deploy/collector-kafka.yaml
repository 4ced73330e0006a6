# An OpenTelemetry Collector that writes spans to Kafka, for `driftline serve --collector-topic otlp_spans`.
# Run it with: otelcol-contrib --config collector-kafka.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:14318 # driftline has 4318

exporters:
  kafka:
    brokers: ["${env:DRIFTLINE_KAFKA:-127.0.0.1:9092}"]
    traces:
      topic: otlp_spans
      encoding: otlp_proto
    # One partition for each trace keeps its spans in order, however far behind driftline is.
    partition_traces_by_id: true
    sending_queue:
      num_consumers: 1
    producer:
      required_acks: -1
      compression: zstd
      # The Collector drops a larger record. The topic's max.message.bytes must allow this size too.
      max_message_bytes: 16000000

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [kafka]
