# `kubernetes` makes a Deployment and a Service for each model. `kserve` makes an InferenceService, and needs KServe.
backend: kserve

images:
  # Put in front of `modelyard-<service>`, such as `registry.example.com/ml/`.
  prefix: ""
  # By default, the chart's appVersion.
  tag: ""
  pullSecrets: []

# A Secret that you create. Its keys are admin-key, predictor-key and nats-<service> for each service below,
# and optionally hf-token and judge-key. Each pod is given only the keys that it needs.
secret: modelyard
# The chart creates it instead, with random values that upgrades and an uninstall keep. It reads them back from the
# cluster, so this does not suit `helm template`.
generateSecret: false

nats:
  # Run NATS in this release, with `replicas` servers, in place of `url`. The Secret then also needs nats-admin,
  # nats-evaluator and nats-cluster. Its volumes hold every record, and stay after an uninstall.
  enabled: false
  image: nats:2.15-alpine
  storage: {size: 10Gi, className: ""}
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  # Comma-separated. Each service signs in under its own name: see deploy/nats/users.conf.
  url: nats://nats:4222
  # Copies of each stream. It cannot exceed the number of servers. The chart's own NATS cannot go between 1 and several.
  replicas: 3
  # A Secret with ca.crt turns TLS on. With mutualTls, it also has tls.crt and tls.key.
  tlsSecret: ""
  mutualTls: false

s3:
  # Empty for AWS.
  endpointUrl: ""
  region: ""
  modelBucket: modelyard-models
  rewardBucket: modelyard-rewards
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty where service accounts have roles.
  secret: ""
  # Another for predictors, allowed only s3:GetObject and s3:ListBucket. It is required beside the one above.
  readOnlySecret: ""
  # Optionally a third, which reads the model bucket and writes only `*/data/*` there: the scorer's replies, and the
  # gateway's suites and uploads. Without it, both have the first.
  dataSecret: ""

# The most GPUs that model servers use at once. Null is no limit.
gpuBudget: null

# What `serving.class` may name. The fields are listed in docs/settings.md.
# Helm merges your `default` into this one, and null removes it.
servingClasses:
  default:
    resources:
      requests: {cpu: "2", memory: 4Gi}

# Any setting that no value above covers, under its name in modelyard.toml, such as `developer_quota: 10`.
# A predictor's settings go in its class's `env`, such as `MODELYARD_DRAIN_SECONDS: 20`.
settings:
  # 10 GiB, of the quantizer's ephemeral storage.
  hub_cache_bytes: 10737418240

# Each service also takes image, nodeSelector, tolerations, affinity, env, volumes, volumeMounts and
# serviceAccountAnnotations. Within its grace period, a worker stops its job and hands it to another replica.
services:
  manager:
    replicas: 2
    gracePeriodSeconds: 30
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
  quantizer:
    replicas: 1
    gracePeriodSeconds: 300
    resources: {requests: {cpu: "2", memory: 4Gi, ephemeral-storage: 50Gi}, limits: {memory: 16Gi}}
  deployer:
    replicas: 1
    gracePeriodSeconds: 90
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  checker:
    replicas: 1
    gracePeriodSeconds: 60
    resources: {requests: {cpu: "1", memory: 256Mi}, limits: {memory: 1Gi}}
  scorer:
    replicas: 1
    gracePeriodSeconds: 120
    resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 4Gi}}
  arena:
    replicas: 1
    gracePeriodSeconds: 30
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  webhooks:
    replicas: 1
    gracePeriodSeconds: 30
    resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
  gateway:
    replicas: 2
    gracePeriodSeconds: 60
    resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {memory: 1Gi}}

predictor:
  serviceAccountAnnotations: {}

gatewayService:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  className: ""
  host: ""
  # The host's certificate. Without it keys travel in the clear, unless a load balancer in front does TLS.
  tlsSecret: ""
  # These are ingress-nginx's. Give another controller the same: large bodies, no buffering, and long replies.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 32m
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the gateway. Empty is everyone.
  gatewayFrom: []
  # Peers that may reach the other pods, to read /metrics.
  monitoringFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # NetworkPolicy egress rules for predictors, which need only DNS and S3. Empty is no limit.
  predictorEgress: []
  # Further peers that may reach the chart's own NATS, such as your gates.
  natsFrom: []
