# Three nodes on a PostgreSQL database, which is not part of this. See docs/docker.md for the secret that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../one-node, disruption-budget.yaml]
patches:
  - path: nodes.yaml
