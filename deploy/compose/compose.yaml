# The whole stack on one machine. Run ./make-secrets.sh once, then `docker compose up --build`.
name: modelyard

# Passed on from your environment, if they are set there.
x-pip: &pip
  PIP_INDEX_URL:
  PIP_EXTRA_INDEX_URL:

x-service: &service
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  depends_on:
    nats: {condition: service_healthy}
    s3: {condition: service_healthy}
  # Further MODELYARD_* settings, for every service.
  env_file:
    - {path: settings.env, required: false}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
    interval: 10s
    start_period: 60s

x-settings: &settings
  MODELYARD_NATS_URL: nats://nats:4222

x-s3: &s3
  MODELYARD_STORE: s3
  MODELYARD_S3_ENDPOINT_URL: http://s3:9000
  AWS_ACCESS_KEY_ID: modelyard
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?run ./make-secrets.sh first}

services:
  nats:
    image: ${NATS_IMAGE:-nats:2.15-alpine}
    command: [--config, /etc/nats/nats.conf]
    restart: unless-stopped
    environment:
      NATS_MANAGER_PASSWORD: ${NATS_MANAGER_PASSWORD:?run ./make-secrets.sh first}
      NATS_QUANTIZER_PASSWORD: ${NATS_QUANTIZER_PASSWORD:?run ./make-secrets.sh first}
      NATS_DEPLOYER_PASSWORD: ${NATS_DEPLOYER_PASSWORD:?run ./make-secrets.sh first}
      NATS_CHECKER_PASSWORD: ${NATS_CHECKER_PASSWORD:?run ./make-secrets.sh first}
      NATS_SCORER_PASSWORD: ${NATS_SCORER_PASSWORD:?run ./make-secrets.sh first}
      NATS_ARENA_PASSWORD: ${NATS_ARENA_PASSWORD:?run ./make-secrets.sh first}
      NATS_WEBHOOKS_PASSWORD: ${NATS_WEBHOOKS_PASSWORD:?run ./make-secrets.sh first}
      NATS_GATEWAY_PASSWORD: ${NATS_GATEWAY_PASSWORD:?run ./make-secrets.sh first}
      NATS_ADMIN_PASSWORD: ${NATS_ADMIN_PASSWORD:?run ./make-secrets.sh first}
      # For your own services. If .env has none, only whoever knows the admin's password can be this user.
      NATS_EVALUATOR_PASSWORD: ${NATS_EVALUATOR_PASSWORD:-${NATS_ADMIN_PASSWORD}}
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ../nats/users.conf:/etc/nats/users.conf:ro
      - nats:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      retries: 30

  s3:
    image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-01-20T14-49-07Z}
    command: [server, /data]
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: modelyard
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?run ./make-secrets.sh first}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    volumes:
      - s3:/data
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

  manager:
    <<: *service
    image: modelyard-manager:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: manager}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: manager
      MODELYARD_NATS_PASSWORD: ${NATS_MANAGER_PASSWORD:?run ./make-secrets.sh first}

  quantizer:
    <<: *service
    image: modelyard-quantizer:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: quantizer, PREINSTALL: torch}}
    environment:
      <<: [*settings, *s3]
      MODELYARD_NATS_USER: quantizer
      MODELYARD_NATS_PASSWORD: ${NATS_QUANTIZER_PASSWORD:?run ./make-secrets.sh first}
      HF_TOKEN: ${HF_TOKEN:-}
    volumes:
      - quantizer:/var/lib/modelyard
      # Submit a folder in it as /models/<name>.
      - ${MODELS_DIR:-./models}:/models:ro

  deployer:
    <<: *service
    image: modelyard-deployer-local:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: deployer, EXTRAS: "deployer,predictor", PREINSTALL: torch}}
    environment:
      <<: [*settings, *s3]
      MODELYARD_NATS_USER: deployer
      MODELYARD_NATS_PASSWORD: ${NATS_DEPLOYER_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}
      # What `service.ready` tells your own services to call.
      MODELYARD_GATEWAY_URL: http://gateway:8080
      # Predictors run inside this container, and the other services reach them under its name.
      MODELYARD_PREDICTOR_HOST: deployer
    volumes:
      - deployer:/var/lib/modelyard

  checker:
    <<: *service
    image: modelyard-checker:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: checker}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: checker
      MODELYARD_NATS_PASSWORD: ${NATS_CHECKER_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}

  scorer:
    <<: *service
    image: modelyard-scorer:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: scorer, PREINSTALL: torch}}
    environment:
      <<: [*settings, *s3]
      MODELYARD_NATS_USER: scorer
      MODELYARD_NATS_PASSWORD: ${NATS_SCORER_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}
      HF_TOKEN: ${HF_TOKEN:-}
    volumes:
      - scorer:/var/lib/modelyard

  arena:
    <<: *service
    image: modelyard-arena:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: arena}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: arena
      MODELYARD_NATS_PASSWORD: ${NATS_ARENA_PASSWORD:?run ./make-secrets.sh first}

  webhooks:
    <<: *service
    image: modelyard-webhooks:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: webhooks}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: webhooks
      MODELYARD_NATS_PASSWORD: ${NATS_WEBHOOKS_PASSWORD:?run ./make-secrets.sh first}

  gateway:
    <<: *service
    image: modelyard-gateway:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: gateway}}
    environment:
      <<: [*settings, *s3]
      MODELYARD_NATS_USER: gateway
      MODELYARD_NATS_PASSWORD: ${NATS_GATEWAY_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}
      MODELYARD_ADMIN_KEY: ${ADMIN_KEY:?run ./make-secrets.sh first}
    ports:
      - "127.0.0.1:${GATEWAY_PORT:-8080}:8080"

volumes:
  nats:
  s3:
  quantizer:
  deployer:
  scorer:
