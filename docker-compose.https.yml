# Serves HTTPS to the network, with tls/certificate.pem and tls/key.pem.
# To turn it on, add it in `.env`: COMPOSE_FILE=docker-compose.yml:docker-compose.https.yml
services:
  api:
    ports: !reset []
    environment:
      DRAPNET_PUBLIC_URL: ${DRAPNET_PUBLIC_URL:-https://localhost:${WEB_PORT:-443}}
      # Only the proxy can reach the API, and it overwrites the forwarded headers.
      FORWARDED_ALLOW_IPS: "*"
    command: [drapnet, serve, --no-worker, --processes, "1", --host, 0.0.0.0, --port, "8000"]
    deploy:
      replicas: ${API_PROCESSES:-2}

  proxy:
    image: nginx:1.28-bookworm
    ports:
      - ${WEB_ADDRESS:-0.0.0.0}:${WEB_PORT:-443}:8443
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - {type: bind, source: ./tls, target: /tls, read_only: true, bind: {create_host_path: false}}
    restart: unless-stopped
    logging:
      driver: local
    depends_on:
      api: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, --fail, --silent, --insecure, "https://127.0.0.1:8443/healthz"]
      interval: 15s
      timeout: 10s
      retries: 4
