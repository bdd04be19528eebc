# docs/monitoring.md says what to do about each. alerts_test.yml shows each firing and staying quiet.
groups:
  - name: oculo
    rules:
      - alert: BrokerSilent
        expr: up{job="oculo"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The broker does not answer, so no head can be driven and no other alert can fire.

      # The second half catches a service that left cleanly, or that a restarted broker has not heard from.
      # Workers may come and go, and so may learners while one is left.
      - alert: ServiceSilent
        expr: |
          max by (service, head, replica) (oculo_service_up) == 0
          or (
            max by (service, head, replica) (max_over_time(oculo_service_up{service!="worker"}[1d]))
            unless on (service, head) oculo_service_up
          ) and on () up{job="oculo"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'The {{ $labels.service }}{{ with $labels.head }} of {{ . }}{{ end }} is silent.'

      - alert: CameraStalled
        expr: max by (head) (oculo_camera_frame_age_seconds) > 5
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The camera of {{ $labels.head }} sends no frames.

      - alert: MotorUnreachable
        expr: max by (head) (oculo_motor_connected) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The motor of {{ $labels.head }} does not answer.

      - alert: MapUnsaved
        expr: max by (head) (oculo_saving_fails) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The map of {{ $labels.head }} can't be saved.

      # Against the head's own past, since a cheap head's usual miss would be a good one's fault.
      # The bounds of 10 saccades and 5 px keep chance, and a doubled hair's breadth, from firing it.
      - alert: AimWorsening
        expr: |
          (
            sum by (head) (increase(oculo_landing_error_pixels_sum[15m]))
            / (sum by (head) (increase(oculo_landing_error_pixels_count[15m])) >= 10)
            > 5
          ) > 2 * (
            sum by (head) (increase(oculo_landing_error_pixels_sum[1d] offset 15m))
            / (sum by (head) (increase(oculo_landing_error_pixels_count[1d] offset 15m)) >= 10)
          )
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The saccades of {{ $labels.head }} land over twice as far off as they used to.

      - alert: LearnerOverloaded
        expr: max by (replica) (oculo_service_overloaded) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The learner {{ $labels.replica }} has more heads than its core can serve.

      - alert: QueueStuck
        expr: max(oculo_jobs_stalled_seconds) > 300
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A job is waiting, and no worker has made progress for over five minutes.
