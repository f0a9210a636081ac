# Merge this into prometheus.yml. Make the token with: purlin token create --role monitor
rule_files:
  - rules.yml

scrape_configs:
  - job_name: purlin
    authorization:
      credentials_file: monitor.token
    static_configs:
      # The --http address of every server.
      - targets: ["127.0.0.1:8050"]
