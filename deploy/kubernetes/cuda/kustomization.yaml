# Gives each worker one NVIDIA card. Routers keep the smaller image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/component=worker}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "baton:cuda"}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - {op: add, path: /spec/template/spec/tolerations, value: [{key: nvidia.com/gpu, operator: Exists}]}
