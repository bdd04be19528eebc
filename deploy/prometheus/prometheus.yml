global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

# Every service's metrics reach the broker with its heartbeat, so new heads and workers need no entry here.
scrape_configs:
  - job_name: oculo
    authorization: { credentials_file: /keys/token }
    static_configs:
      - targets: ["broker:7421"]
