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
  # Further MODELYARD_* settings, for every service.
  env_file:
    - {path: settings.env, required: false}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
    interval: 10s
    start_period: 60s

x-settings: &settings
  MODELYARD_NATS_URL: nats://nats:4222

# So that an installation whose artifacts are in MinIO is not started on an empty store.
x-store-chosen: ${STORE_CHOSEN:?run ./make-secrets.sh first, or for an existing .env see Compose in CHANGELOG.md}

# Artifacts are in volumes, unless s3.env has MODELYARD_STORE=s3 and the bucket's settings and credentials.
x-store-user: &store-user
  <<: *service
  env_file:
    - {path: settings.env, required: false}
    - {path: s3.env, required: false}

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

  manager:
    <<: *service
    image: modelyard-manager:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: manager}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: manager
      MODELYARD_NATS_PASSWORD: ${NATS_MANAGER_PASSWORD:?run ./make-secrets.sh first}

  quantizer:
    <<: *store-user
    image: modelyard-quantizer:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: quantizer, PREINSTALL: torch}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: quantizer
      MODELYARD_NATS_PASSWORD: ${NATS_QUANTIZER_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_HUB_CACHE_BYTES: ${HUB_CACHE_BYTES:-21474836480}
      HF_TOKEN: ${HF_TOKEN:-}
    volumes:
      - quantizer:/var/lib/modelyard
      - artifacts:/var/lib/modelyard/artifacts
      - data:/var/lib/modelyard/data
      # Submit a folder in it as /models/<name>.
      - ${MODELS_DIR:-./models}:/models:ro

  deployer:
    <<: *store-user
    image: modelyard-deployer-local:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: deployer, EXTRAS: "deployer,predictor", PREINSTALL: torch}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: deployer
      MODELYARD_NATS_PASSWORD: ${NATS_DEPLOYER_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}
      # What `service.ready` tells your own services to call.
      MODELYARD_GATEWAY_URL: http://gateway:8080
      # Predictors run inside this container, and the other services reach them under its name.
      MODELYARD_PREDICTOR_HOST: deployer
    volumes:
      - deployer:/var/lib/modelyard
      - artifacts:/var/lib/modelyard/artifacts:ro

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
    <<: *store-user
    image: modelyard-scorer:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: scorer, PREINSTALL: torch}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: scorer
      MODELYARD_NATS_PASSWORD: ${NATS_SCORER_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}
      HF_TOKEN: ${HF_TOKEN:-}
    volumes:
      - scorer:/var/lib/modelyard
      - data:/var/lib/modelyard/data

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
    <<: *store-user
    image: modelyard-gateway:0.1.0
    build: {context: ../.., args: {<<: *pip, SERVICE: gateway}}
    environment:
      <<: *settings
      MODELYARD_NATS_USER: gateway
      MODELYARD_NATS_PASSWORD: ${NATS_GATEWAY_PASSWORD:?run ./make-secrets.sh first}
      MODELYARD_PREDICTOR_KEY: ${PREDICTOR_KEY:?run ./make-secrets.sh first}
      MODELYARD_ADMIN_KEY: ${ADMIN_KEY:?run ./make-secrets.sh first}
    volumes:
      - gateway:/var/lib/modelyard
      - artifacts:/var/lib/modelyard/artifacts:ro
      - data:/var/lib/modelyard/data
    ports:
      - "127.0.0.1:${GATEWAY_PORT:-8080}:8080"

volumes:
  nats:
  artifacts:
  data:
  gateway:
  quantizer:
  deployer:
  scorer:
