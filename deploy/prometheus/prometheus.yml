# A page waits for one scrape, one evaluation of the findings rules and Alertmanager's group_wait.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # List every `serve` or `processor` here. DriftlineProcessorDown watches the job of this name.
  - job_name: driftline
    static_configs:
      - targets: [driftline:4318]
