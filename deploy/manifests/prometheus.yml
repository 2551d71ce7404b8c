global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Each run takes the first free one of these ten ports, so most of these targets are down.
  - job_name: flapx-local
    static_configs:
      - targets: [127.0.0.1:9470, 127.0.0.1:9471, 127.0.0.1:9472, 127.0.0.1:9473, 127.0.0.1:9474,
                  127.0.0.1:9475, 127.0.0.1:9476, 127.0.0.1:9477, 127.0.0.1:9478, 127.0.0.1:9479]

  # A job's driver runs on the head. Start it with --metrics-host 0.0.0.0, and list the head in
  # clusters.yml beside this file:
  #   - targets: [ray-head.example.com:9470, ray-head.example.com:9471]
  - job_name: flapx-cluster
    file_sd_configs:
      - files: [clusters.yml]
