# The trade-settlement example on one machine. From the repository's root:
#   quorumbus passwd admin > compose/users
#   docker compose -f compose/compose.yaml up --build
name: quorumbus

x-connections: &connections
  QUORUMBUS_KAFKA: kafka:19092
  QUORUMBUS_REDIS: redis://redis:6379

x-quorumbus: &quorumbus
  build:
    context: ..
    dockerfile: compose/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      # PLAINTEXT is for the other containers, HOST for clients on this machine.
      KAFKA_LISTENERS: PLAINTEXT://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # A lone broker has no replica to fall back on after a power cut, so it syncs what it acknowledges.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
              --hash-max-listpack-value, "512", --auto-aof-rewrite-min-size, 1gb]  # see docs/operations.md
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      start_period: 60s

  worker:
    <<: *quorumbus
    command: [worker, "app:app"]
    environment:
      <<: *connections
      QUORUMBUS_HTTP: 0.0.0.0:9464
      QUORUMBUS_REPLICATION_FACTOR: "1"
      QUORUMBUS_START_FROM: earliest
    deploy:
      replicas: 2
    stop_grace_period: 12s  # the worker's 2s drain, and time to hand its partitions over
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 5s
      start_period: 60s
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}

  console:
    <<: *quorumbus
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *connections
      QUORUMBUS_USERS_FILE: /run/secrets/users
    secrets: [users]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      worker: {condition: service_healthy}

secrets:
  users:
    file: users

volumes:
  kafka:
  redis:
