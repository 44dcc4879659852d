apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: scanner
spec:
  # This label's value becomes job="scanner", which the alerts select on.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: scanner
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
