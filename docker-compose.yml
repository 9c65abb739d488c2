# `docker compose up` runs the service alone, and `docker compose --profile team up` a team. See docs/guides/install.md.

x-node: &node
  build: .
  init: true
  restart: unless-stopped
  # Longer than runs.stop_seconds, in which training saves a checkpoint.
  stop_grace_period: 2m

x-settings: &settings # Inside its container the service listens beyond loopback, so it refuses to start without a key.
  TUNESMITH_API_KEY:
  TUNESMITH_RUNS__STOP_SECONDS: 110
  TUNESMITH_SERVER__ALLOWED_HOSTS:
  HF_TOKEN:

# Compose would demand a required variable in every profile. Instead, PostgreSQL and the nodes refuse an empty secret.
x-storage-keys: &storage-keys
  AWS_ACCESS_KEY_ID: tunesmith
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:-}

x-team-node: &team-node
  <<: *node
  profiles: [team]
  working_dir: /project
  environment:
    <<: [*settings, *storage-keys]
    DATABASE_URL: postgres://tunesmith:${POSTGRES_PASSWORD:-}@postgres/tunesmith
    TUNESMITH_DATABASE__TYPE: postgres
    TUNESMITH_ARTIFACTS__TYPE: s3
    TUNESMITH_ARTIFACTS__BUCKET: tunesmith
    TUNESMITH_ARTIFACTS__ENDPOINT: http://storage:8333
    TUNESMITH_VECTORS__TYPE: chroma
    TUNESMITH_VECTORS__BASE_URL: http://chroma:8000
  # /data stays each container's own.
  volumes:
    - ${TUNESMITH_PROJECT:-project}:/project
    - models:/data/huggingface
  depends_on:
    postgres: { condition: service_healthy }
    bucket: { condition: service_completed_successfully }
    chroma: { condition: service_healthy }

services:
  tunesmith:
    <<: *node
    # Only when no profile is named.
    profiles: [""]
    environment: *settings
    ports: ["127.0.0.1:7463:7463"]
    volumes: ["data:/data"]

  api:
    <<: *team-node
    command: serve --no-worker --host 0.0.0.0 --data-dir /data/.tunesmith
    ports: ["127.0.0.1:7463:7463"]

  worker:
    <<: *team-node
    command: worker --host 0.0.0.0 --port 7463 --data-dir /data/.tunesmith
    deploy: { replicas: 2 }

  postgres:
    profiles: [team]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tunesmith
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that sets up a new database does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tunesmith]
      interval: 5s
      start_period: 1m

  storage:
    profiles: [team]
    image: &seaweedfs chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway checks keys, so only it listens beyond the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -master.volumePreallocate=false -master.volumeSizeLimitMB=1024 -volume.max=0 -master.telemetry=false
    environment: *storage-keys
    volumes: ["storage:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

  bucket:
    profiles: [team]
    image: *seaweedfs
    network_mode: service:storage
    entrypoint: [sh, -c, "echo 's3.bucket.create -name tunesmith' | weed shell -master=127.0.0.1:9333"]
    depends_on:
      storage: { condition: service_healthy }

  chroma:
    profiles: [team]
    image: chromadb/chroma:1.5.9
    restart: unless-stopped
    environment:
      ANONYMIZED_TELEMETRY: "False"
    volumes: ["chroma:/data"]
    healthcheck:
      # The image has no HTTP client.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8000"]
      interval: 5s
      start_period: 1m

volumes:
  data:
  project:
  models:
  postgres:
  storage:
  chroma:
