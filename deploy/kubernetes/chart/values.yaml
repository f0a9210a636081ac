# Required: the image built from ../Containerfile, with its tag.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

etcd:
  # Required: HOST:PORT of each member of an etcd of purlin's own, with auto-compaction on.
  addresses: []
  # A Secret with ca.crt, tls.crt and tls.key.
  tlsSecret: ""
  # If etcd asks for a user: its name, and a Secret with the key `password`.
  user: ""
  passwordSecret: purlin-etcd

# The shards need either a ReadWriteMany claim, which user and group 8050 can write to, or a bucket.
sharedClaim: ""
bucket:
  # s3://BUCKET/PREFIX
  url: ""
  # Such as https://s3.eu-west-1.amazonaws.com.
  endpoint: ""
  # Needed only if the endpoint does not name it, and it is not us-east-1.
  region: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  keysSecret: purlin-bucket
  # A Secret with ca.crt, if no public authority has signed the endpoint's certificate.
  caSecret: ""

# Secrets, each with the key `token`. The agents' and the monitor's come from `purlin token create`
# once the workers run; the agents' pods wait for theirs.
adminTokenSecret: purlin-admin
agentTokenSecret: purlin-agent

# A Secret with ca.crt, tls.crt and tls.key, for *.RELEASE-worker.NAMESPACE.svc and
# RELEASE-gateway.NAMESPACE.svc. It and etcd.tlsSecret are required unless `insecure` is true.
tlsSecret: ""
insecure: false

worker:
  replicas: 2
  # Further flags of `purlin serve`, such as --retain=90d.
  flags: []
  # Holds only what can be rebuilt. Keep it above --results-gb (4) plus --s3-cache-gb (8).
  cacheSize: 20Gi
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 8Gi}
  nodeSelector: {}
  tolerations: []

gateway:
  replicas: 2
  flags: []
  serviceType: ClusterIP
  # Sign-in through a proxy (docs/sign-in.md).
  proxy:
    # Such as "hpc-*=*:write". Without any, only tokens count.
    groups: []
    # A Secret with the key `token`, which the proxy sends as its secret.
    secret: purlin-proxy
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []

agent:
  enabled: true
  # On the node. Captures and the spool outlive every pod.
  captureDir: /var/spool/purlin-capture
  spoolDir: /var/lib/purlin-agent
  # Lets the agent record PyTorch pods that ask for it. It then has hostPID and SYS_PTRACE.
  record: true
  # Lets it attach rocprofv3 to other ROCm programs too. It then also has SYS_ADMIN and SYS_CHROOT.
  attach: false
  # Such as "models:namespace=llm-*"; the first that matches gives the team.
  teamRules: []
  # Further flags of `purlin agent`, such as --spool-mb=5000.
  flags: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "1", memory: 2Gi}
  nodeSelector: {}
  tolerations:
    - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  tokenSecret: purlin-monitor
  interval: 60s
  labels: {}
