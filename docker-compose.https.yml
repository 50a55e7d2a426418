# Serves HTTPS to the network, with tls/certificate.pem and tls/key.pem:
#   docker compose -f docker-compose.yml -f docker-compose.https.yml up
services:
  api:
    ports: !reset []
    environment:
      DRAPNET_PUBLIC_URL: ${DRAPNET_PUBLIC_URL:-https://localhost:${WEB_PORT:-443}}
      # Only the proxy can reach the API, and it overwrites the forwarded headers.
      FORWARDED_ALLOW_IPS: "*"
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
      api: {condition: service_healthy, restart: true}
    healthcheck:
      test: [CMD, curl, --fail, --silent, --insecure, "https://127.0.0.1:8443/healthz"]
      interval: 15s
      timeout: 10s
      retries: 4
