# What every container has in common. The other compose files extend these; this one runs nothing.
services:
  container:
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: json-file
      options: { max-size: 10m, max-file: "3" }

  oculo:
    extends: container
    environment:
      OCULO_FROZEN_AFTER_S: ${OCULO_FROZEN_AFTER_S:-}
    build: { context: .., dockerfile: deploy/Dockerfile, target: core }

  # An image that runs as a user of its own reads its secrets as a member of Oculo's group.
  third-party:
    extends: container
    group_add: ["10001"]
    healthcheck: { interval: 5s, timeout: 5s, retries: 3, start_period: 60s }
