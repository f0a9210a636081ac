# /etc/purlin/agent.yaml: any flag of `purlin agent`.
server: [purlin1.example.org:8051, purlin2.example.org:8051]
tls-ca: /etc/purlin/ca.pem
# From `purlin token create --role agent`; mode 600.
token-file: /etc/purlin/agent.token
capture-dir: /var/spool/purlin-capture
spool: /var/lib/purlin-agent
# For the node exporter. The unit needs this folder in ReadWritePaths.
# metrics-file: /var/lib/prometheus/node-exporter/purlin.prom
# The first rule that matches gives the team.
team-rule:
  - climate:account=cli*,group=climate
  - physics:group=phys
team: default
