global:
  scrape_interval: 2s

scrape_configs:
  - job_name: driver
    static_configs:
      - targets: ["driver:9464"]
  # The name has one address for each replica.
  - job_name: server
    dns_sd_configs:
      - {names: [server], type: A, port: 8080, refresh_interval: 2s}
