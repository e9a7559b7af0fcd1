# Keeps the artifacts in a MinIO beside the stack. Name it in .env: COMPOSE_FILE=compose.yaml:compose.minio.yaml
x-minio-user: &minio-user
  depends_on:
    s3: {condition: service_healthy}
  environment:
    MODELYARD_STORE: s3
    MODELYARD_S3_ENDPOINT_URL: http://s3:9000
    AWS_ACCESS_KEY_ID: modelyard
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in .env}

services:
  quantizer: *minio-user
  deployer: *minio-user
  scorer: *minio-user
  gateway: *minio-user
  s3:
    # It may no longer be published, so keep the copy that you have, or name another.
    image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-01-20T14-49-07Z}
    command: [server, /data]
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: modelyard
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?set it in .env}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    volumes:
      - s3:/data
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

volumes:
  s3:
