# promtool test rules deploy/prometheus/alerts_test.yml.
rule_files: [alerts.yml]

tests:
  - name: A broker that is away for minutes raises one alert, and a blink none
    interval: 1m
    input_series:
      - { series: 'up{job="oculo"}', values: 1 0 1 1 1 0x5 }
      - { series: 'oculo_service_up{service="learner",replica="main"}', values: 1 stale 1 1 1 stale }
    alert_rule_test:
      - { alertname: BrokerSilent, eval_time: 2m }
      - { alertname: ServiceSilent, eval_time: 9m }
      - alertname: BrokerSilent
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, job: oculo }
            exp_annotations:
              summary: The broker does not answer, so no head can be driven and no other alert can fire.

  - name: A service that dies or leaves is silent, but not one that restarts, or a worker that leaves
    interval: 1m
    input_series:
      - { series: 'up{job="oculo"}', values: 1x10 }
      - { series: 'oculo_service_up{service="camera",head="door",replica="main"}', values: 1x4 0x5 }
      - { series: 'oculo_service_up{service="learner",replica="main"}', values: 1x4 stale }
      - { series: 'oculo_service_up{service="motor",head="door",replica="main"}', values: 1 0 1x8 }
      - { series: 'oculo_service_up{service="worker",replica="a"}', values: 1 stale }
    alert_rule_test:
      - { alertname: ServiceSilent, eval_time: 2m }
      - alertname: ServiceSilent
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, service: camera, head: door, replica: main }
            exp_annotations: { summary: The camera of door is silent. }
          - exp_labels: { severity: critical, service: learner, replica: main }
            exp_annotations: { summary: The learner is silent. }

  - name: Of three learners one is overloaded, one is so briefly, and one is taken away
    interval: 1m
    input_series:
      - { series: 'up{job="oculo"}', values: 1x10 }
      - { series: 'oculo_service_up{service="learner",replica="main"}', values: 1x10 }
      - { series: 'oculo_service_up{service="learner",replica="main-3"}', values: 1 stale }
      - { series: 'oculo_service_overloaded{replica="main"}', values: 0 1x9 }
      - { series: 'oculo_service_overloaded{replica="main-2"}', values: 1x3 0x6 }
    alert_rule_test:
      - { alertname: ServiceSilent, eval_time: 9m }
      - { alertname: LearnerOverloaded, eval_time: 3m }
      - alertname: LearnerOverloaded
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: warning, replica: main }
            exp_annotations: { summary: The learner main has more heads than its core can serve. }

  - name: A camera stalls and a motor is lost, on one head of two
    interval: 1m
    input_series:
      - { series: 'oculo_camera_frame_age_seconds{head="door"}', values: 0.03 8 0.03 0.03 30+60x5 }
      - { series: 'oculo_camera_frame_age_seconds{head="desk"}', values: 0.5x9 }
      - { series: 'oculo_motor_connected{head="door"}', values: 1 0 1 1 0x5 }
      - { series: 'oculo_motor_connected{head="desk"}', values: 1x9 }
    alert_rule_test:
      - { alertname: CameraStalled, eval_time: 2m }
      - { alertname: MotorUnreachable, eval_time: 2m }
      - alertname: CameraStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, head: door }
            exp_annotations: { summary: The camera of door sends no frames. }
      - alertname: MotorUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, head: door }
            exp_annotations: { summary: The motor of door does not answer. }

  - name: Redis is away for a moment, and later for good
    interval: 1m
    input_series:
      - { series: 'oculo_saving_fails{head="door"}', values: 0 1 0 0 1x5 }
    alert_rule_test:
      - { alertname: MapUnsaved, eval_time: 2m }
      - alertname: MapUnsaved
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, head: door }
            exp_annotations: { summary: The map of door can't be saved. }

  - name: Aim worsens on a knocked head, and not on a poor, a precise or a seldom used one
    interval: 1m
    input_series:
      - { series: 'oculo_landing_error_pixels_count{head="knocked"}', values: 0+10x80 }
      - { series: 'oculo_landing_error_pixels_sum{head="knocked"}', values: 0+20x60 1400+200x19 }
      - { series: 'oculo_landing_error_pixels_count{head="poor"}', values: 0+10x80 }
      - { series: 'oculo_landing_error_pixels_sum{head="poor"}', values: 0+200x80 }
      - { series: 'oculo_landing_error_pixels_count{head="precise"}', values: 0+10x80 }
      - { series: 'oculo_landing_error_pixels_sum{head="precise"}', values: 0+2x60 140+20x19 }
      - { series: 'oculo_landing_error_pixels_count{head="seldom"}', values: 0+10x50 500x14 502x14 }
      - { series: 'oculo_landing_error_pixels_sum{head="seldom"}', values: 0+20x50 1000x14 1200x14 }
    alert_rule_test:
      - { alertname: AimWorsening, eval_time: 60m }
      - alertname: AimWorsening
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, head: knocked }
            exp_annotations: { summary: The saccades of knocked land over twice as far off as they used to. }

  - name: A queue is stuck after five minutes without progress, and not after four
    interval: 1m
    input_series:
      - { series: oculo_jobs_stalled_seconds, values: 0+60x4 0+60x10 }
    alert_rule_test:
      - { alertname: QueueStuck, eval_time: 5m }
      - alertname: QueueStuck
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A job is waiting, and no worker has made progress for over five minutes." }
