# Needs the Secrets baton-cluster-key and baton-api-key. docs/deployment.md says how to make them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - router.yaml
  - workers.yaml
  - autoscaling.yaml
  - network-policy.yaml
images:
  - name: baton
    newTag: cpu
configMapGenerator:
  - name: baton
    literals:
      # A Hugging Face name, or the path of a file on the volume, under /models.
      - MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
