# Gives both workers the NVIDIA GPU:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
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
