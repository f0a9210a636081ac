# /etc/purlin/server.yaml: any flag of `purlin serve`.
data-dir: /var/lib/purlin
grpc: 0.0.0.0:8051
http: 0.0.0.0:8050
tls-cert: /etc/purlin/server.pem
tls-key: /etc/purlin/server.key
