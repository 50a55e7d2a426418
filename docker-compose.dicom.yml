# Receives DICOM from the peers that an admin has named, as the AE title DRAPNET.
# To turn it on, add it in `.env`: COMPOSE_FILE=docker-compose.yml:docker-compose.dicom.yml
x-certificates: &certificates
  # For DICOM over TLS. The DRAPNET_DICOM_TLS_* settings name its files as /dicom-tls/NAME.
  volumes:
    - ./dicom-tls:/dicom-tls:ro

services:
  api: *certificates
  worker: *certificates

  dicom:
    <<: *certificates
    extends: {file: docker-compose.yml, service: migrate}
    command: [python, -m, app.pacs, --host, 0.0.0.0, --port, "11112"]
    ports:
      - ${DICOM_ADDRESS:-0.0.0.0}:${DICOM_PORT:-11112}:11112
    restart: unless-stopped
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 11112), 5)"]
      interval: 15s
      timeout: 10s
      retries: 4
      start_period: 1m
