# Merge this into prometheus.yml. Make the token with: purlin token create --role monitor
rule_files:
  - rules.yml
scrape_configs:
  - job_name: purlin
    # For servers without a certificate, remove scheme and tls_config.
    scheme: https
    tls_config:
      ca_file: /etc/purlin/ca.pem
    authorization:
      credentials_file: monitor.token
    static_configs:
      # Every server, by a name that its certificate has, with the port of its --http.
      - targets: ["purlin1.example.org:8050"]
