# Runs Alertmanager, which posts each alert to OCULO_ALERT_WEBHOOK. It reads no variables itself.
umask 077
cat >/tmp/alertmanager.yml <<END
route: { receiver: webhook, group_by: ["..."], group_wait: 1s, group_interval: 10s, repeat_interval: 4h }
receivers:
  - name: webhook
    webhook_configs:
      - send_resolved: true
        url: >-
          $OCULO_ALERT_WEBHOOK
END
exec alertmanager --config.file=/tmp/alertmanager.yml --storage.path=/alertmanager --cluster.listen-address=
