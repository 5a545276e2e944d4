# koordweb on PostgreSQL and Redis. docs/running.md explains the variables.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose up --build

x-koordweb: &koordweb
  build: .
  image: koordweb:local
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://koordweb:${POSTGRES_PASSWORD:?Choose a password of letters and digits}@postgres:5432/koordweb
    REDIS_URL: redis://redis:6379/0
    KOORDWEB_DATA_DIR: /data
    KOORDWEB_URL: ${KOORDWEB_URL:-http://127.0.0.1:8000}
    KUBECONFIG: /kube/config
  volumes:
    - data:/data
    - ${KOORDWEB_KUBECONFIG:-/dev/null}:/kube/config:ro
  depends_on:
    setup:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  setup:
    <<: *koordweb
    command: koordweb setup ${KOORDWEB_SETUP_ARGS:-}
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *koordweb
    command: koordweb web --host 0.0.0.0 --port 8000
    ports:
      - 127.0.0.1:8000:8000

  sync:
    <<: *koordweb
    command: koordweb worker sync

  worker:
    <<: *koordweb
    command: koordweb worker work

  beat:
    <<: *koordweb
    command: koordweb beat

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: koordweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password of letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, koordweb]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Jobs are rows in PostgreSQL, so Redis holds nothing worth keeping.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
