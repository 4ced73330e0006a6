# The whole stack on one machine. Every port is published on loopback only. See docs/deploying.md.
name: driftline

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 12

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:19092"]
      interval: 15s
      timeout: 15s
      retries: 8

  driftline:
    image: driftline:0.1.0
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    # Anonymous access is safe only while the port below stays on loopback.
    command: [serve, --kafka, "kafka:19092", --host, 0.0.0.0, --port, "4318", --allow-anonymous]
    ports: ["127.0.0.1:4318:4318"]
    stop_grace_period: 45s
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4318/readyz', timeout=4)"]
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    depends_on:
      driftline: {condition: service_healthy}
      alertmanager: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://localhost:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  # Prints every page until you name a real receiver: docker compose logs --follow pager
  pager:
    image: python:3.11.13-slim-bookworm
    restart: unless-stopped
    init: true
    user: nobody
    command: [python, /webhook.py, "0.0.0.0:9095"]
    volumes: ["./deploy/stack/webhook.py:/webhook.py:ro"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9095/', timeout=4)"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues # Escapes quotes in a system's name.
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/driftline/dashboards/fleet.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./dashboards:/etc/driftline/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  prometheus:
  alertmanager:
  grafana:
