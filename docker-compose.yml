# `docker compose up` needs no edit. Settings go in a file `.env` beside this one: see docs/operators/install.md.
name: drapnet

x-logging: &logging
  driver: local

x-drapnet: &drapnet
  build: .
  init: true
  # The image has no setuid program either. Docker's option for that would stop every container under snap.
  cap_drop: [ALL]
  logging: *logging

x-site: &site
  <<: *drapnet
  env_file:
    - path: .env
      required: false
  environment:
    DRAPNET_SECRETS_DIR: /secrets
    DRAPNET_PUBLIC_URL: ${DRAPNET_PUBLIC_URL:-http://localhost:${WEB_PORT:-8000}}
  volumes:
    - data:/data
    - secrets:/secrets:ro

x-running: &running
  <<: *site
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-healthcheck: &healthcheck
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 2m

x-worker: &worker
  <<: *running
  healthcheck:
    <<: *healthcheck
    test: [CMD, drapnet, worker, --check]

services:
  api:
    <<: *running
    command: [drapnet, serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    ports:
      # Plain HTTP stays on this machine. docker-compose.https.yml serves the network.
      - ${WEB_ADDRESS:-127.0.0.1}:${WEB_PORT:-8000}:8000
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]

  worker:
    <<: *worker
    command: [drapnet, worker, --queue, diagnose]

  retrainer:
    <<: *worker
    command: [drapnet, worker, --queue, retrain]
    # PyTorch's data loaders pass batches through shared memory.
    shm_size: 2g

  migrate:
    <<: *site
    command: [drapnet, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  secrets:
    <<: *drapnet
    command: [drapnet, secrets, /secrets, --postgres, "postgres:5432", --redis, "redis:6379"]
    network_mode: none
    volumes:
      - secrets:/secrets

  postgres:
    image: postgres:15-bookworm
    # Errors would quote a row's values, which are patient details.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic, -c, max_connections=300]
    environment:
      POSTGRES_USER: drapnet
      POSTGRES_DB: drapnet
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    shm_size: 256m
    restart: unless-stopped
    logging: *logging
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *healthcheck
      # Over TCP, since the server that the image runs during its first set-up has only a socket.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1, --port, "5432", --username, drapnet]
      interval: 5s

  redis:
    image: redis:7.2-bookworm
    # It only wakes the workers, and the database holds every job, so it saves nothing.
    command: [redis-server, /secrets/redis.conf, --bind, 0.0.0.0, --port, "6379", --save, ""]
    volumes:
      - secrets:/secrets:ro
    restart: unless-stopped
    logging: *logging
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *healthcheck
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis_password) redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

volumes:
  data:
  database:
  secrets:
