# One broker on a volume. See docs/docker.md for the secret that it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, stateful-set.yaml]
