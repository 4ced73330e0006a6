apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftline-processor
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: processor
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      # Otherwise a Service named driftline would set DRIFTLINE_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: processor
          image: driftline
          args: [processor, --host, 0.0.0.0, --port, "9464", --policy, /etc/driftline/policy.yaml]
          envFrom:
            - configMapRef: {name: driftline}
            - secretRef: {name: driftline}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Only readiness depends on Kafka: restarting every pod would not bring a broker back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: policy, mountPath: /etc/driftline, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: scratch, mountPath: /home/driftline, subPath: home}
      volumes:
        - name: policy
          configMap: {name: driftline-policy}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: driftline-processor
  labels: &labels
    app.kubernetes.io/name: driftline
    app.kubernetes.io/component: processor
spec:
  # Prometheus scrapes every processor by itself, also while it restores state.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: http, port: 9464, targetPort: http}
