# A further worker. `gpu-worker`, in place of `worker`, trains on an NVIDIA GPU.
#   docker compose -f deploy/compose.worker.yml run --rm -T worker oculo keys use - <worker.key
#   docker compose -f deploy/compose.worker.yml up -d worker
name: oculo-worker

services:
  worker:
    extends: { file: compose.base.yml, service: oculo }
    build: { target: analysis }
    command: oculo supervise worker
    cpu_shares: 64
    environment:
      OCULO_KEY: /data/key.json
      OCULO_WORKERS: ${OCULO_WORKERS:-}
      OCULO_WORKER_MEMORY_MB: ${OCULO_WORKER_MEMORY_MB:-}
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["worker:/data"]

  gpu-worker:
    extends: worker
    profiles: [gpu]
    build: { target: gpu }
    environment:
      OCULO_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

volumes:
  worker:
