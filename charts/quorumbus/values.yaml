# An image that holds quorumbus and your app; compose/Dockerfile builds one.
image:
  repository: localhost/quorumbus
  tag: ""  # the chart's appVersion if empty
  pullPolicy: IfNotPresent
  pullSecrets: []

# MODULE:APP, imported from the image's working directory.
app: app:app

# File name to text. They replace the app's own definition files, and a change rolls the workers.
#   --set-file 'definitions.trade-settlement\.yaml=trade-settlement.yaml'
definitions: {}

prefix: quorumbus  # of topics, consumer groups and Redis keys
partitions: 8  # fixed at the first start; the most workers that can share the cases

kafka:
  brokers: kafka:9092
  topics: []  # your event topics; PREFIX.events if empty
  startFrom: ""  # earliest or latest; needed for a topic that already holds records
  replicationFactor: 0  # of the topics that workers create; 0 leaves it to the worker
  tls:
    enabled: false
    secretName: ""
    caKey: ""  # keys in that Secret; without a CA the image's own are trusted
    certKey: ""
    keyKey: ""
  sasl:
    mechanism: ""  # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
    secretName: ""
    usernameKey: username
    passwordKey: password

redis:
  # redis://, rediss://, redis+sentinel:// or redis+cluster://, without the password.
  # If empty, the chart runs one durable Redis, as `bundled` describes it.
  url: ""
  password:
    secretName: ""
    key: password
  bundled:
    image: redis:8
    storage: 8Gi
    storageClassName: ""
    resources:
      requests: {cpu: 250m, memory: 512Mi}

worker:
  replicas: 2  # unless KEDA sets it
  port: 9464  # /healthz, /readyz and /metrics
  drainSeconds: 2
  logFormat: json
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  env: []
  envFrom: []

console:
  enabled: false
  port: 8080
  users:
    secretName: ""  # holds lines made by `quorumbus passwd`
    key: users
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

keda:
  enabled: false
  minReplicas: 2  # never 0: timers need a worker even when no event comes
  maxReplicas: 0  # 0 means `partitions`
  lagThreshold: 1000  # records behind, per worker

# The rest applies to the workers and the console.
bindAddress: 0.0.0.0
mountRoot: /etc/quorumbus  # definitions and secrets are mounted below it
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []
