# The three roles, for a Kafka and a Prometheus that exist. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - gateway.yaml
  - processor.yaml
  - explorer.yaml
images:
  # Add `newName` with the registry that you pushed the image to.
  - name: driftline
    newTag: 0.1.0
configMapGenerator:
  - name: driftline
    literals:
      - DRIFTLINE_KAFKA=kafka:9092
  # Its name carries a hash of its content, so a changed policy rolls the pods.
  - name: driftline-policy
    files:
      - policy.yaml
