# One head's camera and motor. They dial the compute box, and listen on nothing.
#   docker compose -f deploy/compose.robot.yml run --rm -T motor oculo keys use - <robot.key
#   docker compose -f deploy/compose.robot.yml up -d
name: oculo-robot

x-robot: &robot
  build: { target: robot }
  environment:
    OCULO_KEY: /data/key.json
    OCULO_CAMERA: ${OCULO_CAMERA:-}
    OCULO_MOTOR: ${OCULO_MOTOR:-}
    OCULO_PASSWORD: ${OCULO_PASSWORD:-}
    OCULO_MODELS: /models
  network_mode: ${ROBOT_NETWORK:-bridge} # `host` reaches a camera on the robot's own loopback.
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: ["robot:/data"]

# A network camera needs no device, and gets /dev/null. The groups are Debian's video and dialout.
services:
  camera:
    <<: *robot
    extends: { file: compose.base.yml, service: oculo }
    command: oculo supervise camera
    volumes: ["robot:/data", "${OCULO_MODELS:-models}:/models"]
    devices: ["${CAMERA_DEVICE:-/dev/null}"]
    group_add: ["${CAMERA_GROUP:-44}"]
  motor:
    <<: *robot
    extends: { file: compose.base.yml, service: oculo }
    command: oculo supervise motor
    devices: ["${MOTOR_DEVICE:-/dev/null}"]
    group_add: ["${MOTOR_GROUP:-20}"]

volumes:
  robot:
  models:
