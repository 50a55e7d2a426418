# Gives both workers the NVIDIA GPU.
# To turn it on, add it in `.env`: COMPOSE_FILE=docker-compose.yml:docker-compose.gpu.yml
x-gpu: &gpu
  build:
    context: .
    args:
      TORCH_INDEX: ""
  environment:
    DRAPNET_DEVICE: cuda
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  worker: *gpu
  retrainer: *gpu
