apiVersion: 1
datasources:
  - name: Prometheus
    # The dashboards name it by this.
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    editable: false
    jsonData:
      timeInterval: 15s
