apiVersion: 1
providers:
  - name: Oculo
    folder: Oculo
    type: file
    options: { path: /etc/oculo/dashboards }
