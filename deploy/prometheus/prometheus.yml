global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts select on this name.
  - job_name: scanner
    static_configs:
      - targets: ["scanner:9741"]
