apiVersion: 1
providers:
  - name: scanner
    type: file
    options:
      path: /etc/grafana/dashboards
