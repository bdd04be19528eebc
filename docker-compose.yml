# Everything on one box, with a simulated camera, published on loopback alone: `docker compose up`.
# The files deploy/compose.*.yml take these services apart for real machines. See docs/deployment.md.

# Not the compute box's name, so that the simulator's map never meets a real head's.
name: oculo-sim

x-oculo: &oculo
  extends: { file: deploy/compose.base.yml, service: oculo }
  depends_on: &after-setup
    setup: { condition: service_completed_successfully }

x-third-party: &third-party
  extends: { file: deploy/compose.base.yml, service: third-party }
  depends_on: *after-setup

services:
  setup:
    extends: { file: deploy/compose.base.yml, service: oculo }
    command: python /opt/oculo/first_run.py --simulator
    restart: "no"
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - broker:/data
      - metrics-token:/data/keys/metrics
      - redis-logins:/data/keys/redis
      - box-key:/keys/box
      - grafana-password:/keys/grafana
      - robot-key:/keys/robot
      - worker-key:/keys/worker

  broker:
    <<: *oculo
    command: oculo supervise broker
    hostname: broker
    mem_limit: 2g
    environment:
      OCULO_BROKER_LISTEN: 0.0.0.0:7420
      OCULO_METRICS_LISTEN: 0.0.0.0:7421
      OCULO_ADDRESS: ${OCULO_ADDRESS:-localhost}
    ports: ["127.0.0.1:7420:7420"]
    volumes:
      - broker:/data
      - metrics-token:/data/keys/metrics:ro
      - redis-logins:/data/keys/redis

  redis:
    <<: *third-party
    image: redis:7.2.14-bookworm
    user: redis
    command: sh /etc/oculo/start_store.sh redis-check-aof /data sh /etc/oculo/run_redis.sh
    environment:
      OCULO_FROZEN_AFTER_S: ${OCULO_FROZEN_AFTER_S:-}
      OCULO_REDIS_MEMORY_MB: ${OCULO_REDIS_MEMORY_MB:-}
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /keys/password) redis-cli ping | grep -q PONG
    volumes:
      - redis:/data
      - redis-logins:/keys:ro
      - ./deploy/redis.conf:/etc/oculo/redis.conf:ro
      - ./deploy/run_redis.sh:/etc/oculo/run_redis.sh:ro
      - ./services/oculo_cli/start_store.sh:/etc/oculo/start_store.sh:ro

  learner:
    <<: *oculo
    command: oculo supervise learner
    scale: ${OCULO_LEARNERS:-1}
    environment:
      OCULO_KEY: /keys/box/key.json
      OCULO_LEARNER: ${OCULO_LEARNER:-}
    volumes: ["box-key:/keys/box:ro"]

  console:
    <<: *oculo
    command: oculo supervise console
    environment:
      OCULO_KEY: /keys/box/key.json
      OCULO_CONSOLE_LISTEN: 0.0.0.0:7423
      OCULO_CONSOLE_URL: ${OCULO_CONSOLE_URL:-http://localhost:7423}
    ports: ["${CONSOLE_BIND:-127.0.0.1}:7423:7423"]
    volumes: ["console:/data", "box-key:/keys/box:ro"]

  onvif:
    <<: *oculo
    command: oculo supervise onvif
    scale: 0${OCULO_ONVIF_ADDRESS:+1} # Off, until it is given an address.
    environment:
      OCULO_KEY: /keys/box/key.json
      OCULO_ONVIF_LISTEN: 0.0.0.0:7424
      OCULO_ONVIF_ADDRESS: ${OCULO_ONVIF_ADDRESS:-}
    ports: ["${ONVIF_BIND:-127.0.0.1}:7424:7424"]
    volumes: ["onvif:/data", "box-key:/keys/box:ro"]

  analysis:
    <<: *oculo
    build: { target: analysis }
    command: oculo supervise analysis
    environment:
      OCULO_KEY: /keys/box/key.json
      OCULO_KEEP_RESULTS_DAYS: ${OCULO_KEEP_RESULTS_DAYS:-}
    volumes: ["results:/data", "box-key:/keys/box:ro"]

  worker:
    <<: *oculo
    build: { target: analysis }
    command: oculo supervise worker
    cpu_shares: 64 # Against 1024, so that training never starves the learner.
    environment:
      OCULO_KEY: /keys/worker/key.json
      OCULO_WORKERS: ${OCULO_WORKERS:-}
      OCULO_WORKER_MEMORY_MB: ${OCULO_WORKER_MEMORY_MB:-}
    volumes: ["worker:/data", "worker-key:/keys/worker:ro"]

  # Only for `docker compose run --rm -T backup oculo backup -`, and `oculo restore -`.
  backup:
    <<: *oculo
    scale: 0
    restart: "no"
    depends_on:
      redis: { condition: service_healthy }
    healthcheck: { disable: true }
    logging: { driver: none } # Its output is the backup, keys and all.
    environment:
      OCULO_KEY: /keys/box/key.json
      OCULO_VOLUMES: /volumes
      TMPDIR: /data
    volumes:
      - broker:/data
      - metrics-token:/data/keys/metrics
      - redis-logins:/data/keys/redis
      - box-key:/keys/box:ro
      - console:/volumes/console
      - motor:/volumes/motor
      - onvif:/volumes/onvif
      - results:/volumes/analysis

  prometheus:
    <<: *third-party
    image: prom/prometheus:v3.5.0
    user: nobody
    command:
      - --config.file=/etc/oculo/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=45d
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:9090/-/ready
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"] # It has no login, so never beyond loopback.
    networks: [default, alerts]
    volumes:
      - prometheus:/prometheus
      - metrics-token:/keys:ro
      - ./deploy/prometheus:/etc/oculo:ro

  # It has no login either. Only Prometheus shares its network.
  alertmanager:
    <<: *third-party
    image: prom/alertmanager:v0.28.1
    user: nobody
    scale: 0${OCULO_ALERT_WEBHOOK:+1} # Off, until it is given a webhook.
    entrypoint: [sh, /etc/oculo/run_alertmanager.sh]
    environment:
      OCULO_ALERT_WEBHOOK: ${OCULO_ALERT_WEBHOOK:-}
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:9093/-/ready
    networks: [alerts]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["alertmanager:/alertmanager", "./deploy/prometheus:/etc/oculo:ro"]

  grafana:
    <<: *third-party
    image: grafana/grafana:12.3.1
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /keys/password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/oculo/dashboards/learning.json
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:3000/api/health
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - grafana-password:/keys:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/oculo/dashboards:ro

  # Like a real camera, the simulator has no login. Only the camera and motor services share its network.
  simulator:
    <<: *oculo
    command: oculo sim --host 0.0.0.0 --camera-port 8080 --motor-port 5678
    networks: [device]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5678"]
      interval: 5s

  camera:
    <<: *oculo
    command: oculo supervise camera
    environment:
      OCULO_KEY: /keys/robot/key.json
      OCULO_CAMERA: http://simulator:8080/stream
      OCULO_MODELS: /models
    networks: [default, device]
    volumes: ["robot-key:/keys/robot:ro", "${OCULO_MODELS:-models}:/models"]

  motor:
    <<: *oculo
    command: oculo supervise motor
    environment:
      OCULO_KEY: /keys/robot/key.json
      OCULO_MOTOR: visca+tcp://simulator:5678
    networks: [default, device]
    volumes: ["motor:/data", "robot-key:/keys/robot:ro"]

networks:
  alerts:
  device: { internal: true }

volumes:
  alertmanager:
  box-key:
  broker:
  console:
  grafana:
  grafana-password:
  metrics-token:
  models:
  motor:
  onvif:
  prometheus:
  redis:
  redis-logins:
  results:
  robot-key:
  worker:
  worker-key:
