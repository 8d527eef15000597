# Switchyard and its PostgreSQL. See docs/docker.md.

x-switchyard: &switchyard
  build: .
  # All other settings, and the secrets.
  env_file:
    - {path: .env, required: false}
  environment:
    SWITCHYARD_DATABASE_URL: postgresql://switchyard:${POSTGRES_PASSWORD:?set it in .env}@postgres/switchyard
    SWITCHYARD_ADMIN_KEY: ${SWITCHYARD_ADMIN_KEY:?set it in .env}
    SWITCHYARD_PUBLIC_URL: ${SWITCHYARD_PUBLIC_URL:-http://127.0.0.1:${PORT:-8080}}
  depends_on:
    postgres:
      condition: service_healthy
  init: true
  restart: unless-stopped
  # Graceful shutdown takes up to 30 s to finish in-flight calls and store their results.
  stop_grace_period: 40s

services:
  switchyard:
    <<: *switchyard
    ports:
      - ${BIND:-127.0.0.1}:${PORT:-8080}:8080

  # More servers on the same database. Only one can bind the fixed port, so these get ephemeral ports.
  replica:
    <<: *switchyard
    ports:
      - ${BIND:-127.0.0.1}::8080
    deploy:
      replicas: ${REPLICAS:-0}

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: switchyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP: the server that runs during initialisation listens only on a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=switchyard]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
