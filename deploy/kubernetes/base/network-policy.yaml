# Only Baton's own pods reach a worker, and those of namespaces with the label baton-metrics=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: baton-workers
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: baton, app.kubernetes.io/component: worker}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: baton}
    - from:
        - namespaceSelector:
            matchLabels: {baton-metrics: "true"}
      ports:
        - port: http
