# The compute box: docker compose -f deploy/compose.compute.yml up -d
name: oculo

services:
  setup:
    extends: { file: ../docker-compose.yml, service: setup }
    command: python /opt/oculo/first_run.py
  broker:
    extends: { file: ../docker-compose.yml, service: broker }
    environment:
      OCULO_ADDRESS: ${OCULO_ADDRESS:-}
    ports: !override ["7420:7420"]
  redis:
    extends: { file: ../docker-compose.yml, service: redis }
    ports: ["${REDIS_BIND:-127.0.0.1}:7422:7422"] # TLS. Set REDIS_BIND=0.0.0.0 for workers or learners elsewhere.
  learner:
    extends: { file: ../docker-compose.yml, service: learner }
  console:
    extends: { file: ../docker-compose.yml, service: console }
  onvif:
    extends: { file: ../docker-compose.yml, service: onvif }
  analysis:
    extends: { file: ../docker-compose.yml, service: analysis }
  worker:
    extends: { file: ../docker-compose.yml, service: worker }
  backup:
    extends: { file: ../docker-compose.yml, service: backup }
  prometheus:
    extends: { file: ../docker-compose.yml, service: prometheus }
  alertmanager:
    extends: { file: ../docker-compose.yml, service: alertmanager }
  grafana:
    extends: { file: ../docker-compose.yml, service: grafana }
    ports: !override ["${GRAFANA_BIND:-127.0.0.1}:${GRAFANA_PORT:-3000}:3000"] # Plain HTTP.

networks:
  alerts:

volumes:
  alertmanager:
  box-key:
  broker:
  console:
  grafana:
  grafana-password:
  metrics-token:
  motor:
  onvif:
  prometheus:
  redis:
  redis-logins:
  results:
  robot-key:
  worker:
  worker-key:
