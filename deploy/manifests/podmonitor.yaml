# This has the Prometheus Operator scrape the driver, which runs in the head pod.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: flapx
  labels:
    # kube-prometheus-stack takes only objects with the name of its Helm release in this label.
    release: prometheus
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: flapx
  podMetricsEndpoints:
    - port: flapx-metrics
      path: /metrics
      interval: 10s
