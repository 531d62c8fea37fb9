apiVersion: 1
providers:
  - name: sparkgrade
    type: file
    disableDeletion: true
    options:
      path: /etc/grafana/dashboards
