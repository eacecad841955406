# Each role grows with its own queue. An adapter must serve the workers' gauge through the custom metrics API.
# An empty queue does not show that a worker is spare, so they are taken away slowly.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: baton-prefill
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: baton-prefill}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: baton_requests_waiting}
        target: {type: AverageValue, averageValue: "2"}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
---
# Two, so that a stream has somewhere to go on.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: baton-decode
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: baton-decode}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: baton_requests_waiting}
        target: {type: AverageValue, averageValue: "2"}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: baton-decode
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: baton, role: decode}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: baton-router
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: baton, app.kubernetes.io/component: router}
