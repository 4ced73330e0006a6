apiVersion: 1
providers:
  - name: driftline
    folder: driftline
    type: file
    options:
      path: /etc/driftline/dashboards
