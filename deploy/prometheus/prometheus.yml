global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: sparkgrade
    authorization:
      credentials_file: /secrets/prometheus/token
    static_configs:
      - targets: ["service:8000"]

  # Down unless the demo profile runs. No alert looks at it.
  - job_name: simulated
    authorization:
      credentials_file: /secrets/prometheus/token
    static_configs:
      - targets: ["demo:8000"]
