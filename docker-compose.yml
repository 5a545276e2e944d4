# koordweb on PostgreSQL and Redis. docs/deploying.md explains the variables.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose up --build --wait
#   docker compose exec web koordweb login-link

x-koordweb: &koordweb
  # No `image`: Compose tags each service's build apart. Builds that share a tag fail in the containerd image store.
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &settings
    DATABASE_URL: postgres://koordweb:${POSTGRES_PASSWORD:?Choose a password of letters and digits}@postgres:5432/koordweb
    REDIS_URL: redis://redis:6379/0
    KOORDWEB_DATA_DIR: /data
    KOORDWEB_URL: ${KOORDWEB_URL:-http://127.0.0.1:8000}
    KOORDWEB_PRINT_LINK: "false"
    KUBECONFIG: /kube/config
    # These are passed on from the shell, or from .env.
    KOORDWEB_CONTEXTS:
    KOORDWEB_DEMO:
    KOORDWEB_ALLOW_WRITES:
    KOORDWEB_KOORDINATOR:
    KOORDWEB_SECRET_KEY:
    KOORDWEB_ALLOWED_HOSTS:
    KOORDWEB_PROXIES:
    KOORDWEB_HSTS_SECONDS:
    KOORDWEB_API_REQUESTS_PER_MINUTE:
    KOORDWEB_OIDC_ISSUER:
    KOORDWEB_OIDC_CLIENT_ID:
    KOORDWEB_OIDC_CLIENT_SECRET:
    KOORDWEB_OIDC_ROLES:
    KOORDWEB_OIDC_GROUPS_CLAIM:
    KOORDWEB_OIDC_SCOPES:
    KOORDWEB_OIDC_ALGORITHM:
    KOORDWEB_OIDC_NAME:
    KOORDWEB_OIDC_TRUST_DAYS:
  volumes:
    - data:/data
    # On disk, since an upload is spooled there.
    - /tmp
    - ${KOORDWEB_KUBECONFIG:-/dev/null}:/kube/config:ro
  depends_on:
    setup:
      condition: service_completed_successfully
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, koordweb, health]
    interval: 10s
    timeout: 10s
    start_period: 60s

x-background: &background
  <<: *koordweb
  environment:
    <<: *settings
    KOORDWEB_HEARTBEAT_FILE: /tmp/heartbeat

services:
  setup:
    <<: *koordweb
    command: koordweb setup ${KOORDWEB_SETUP_ARGS:-}
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *koordweb
    command: koordweb web --host 0.0.0.0 --port 8000
    ports:
      - 127.0.0.1:8000:8000

  sync:
    <<: *background
    command: koordweb worker sync

  worker:
    <<: *background
    command: koordweb worker work

  beat:
    <<: *background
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
