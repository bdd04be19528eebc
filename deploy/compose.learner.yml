# Further learners, which share the heads with the compute box's own.
#   docker compose -f deploy/compose.learner.yml run --rm -T learner oculo keys use - <learner.key
#   docker compose -f deploy/compose.learner.yml up -d
name: oculo-learner

services:
  learner:
    extends: { file: compose.base.yml, service: oculo }
    command: oculo supervise learner
    scale: ${OCULO_LEARNERS:-1}
    environment:
      OCULO_KEY: /data/key.json
      OCULO_LEARNER: ${OCULO_LEARNER:-}
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["learner:/data"]

volumes:
  learner:
