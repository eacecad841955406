apiVersion: apps/v1
kind: Deployment
metadata:
  name: baton-router
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: baton, app.kubernetes.io/component: router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: baton, app.kubernetes.io/component: router}
    spec:
      # The pause before the signal, --drain-timeout, and some to spare.
      terminationGracePeriodSeconds: 75
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: baton
          image: baton
          args:
            - router
            - --host=0.0.0.0
            - --port=8000
            - --cluster-key-file=/etc/baton/cluster.key
            - --workers-dns=baton-prefill:8000,baton-decode:8000
            - --drain-timeout=60
          env:
            - name: BATON_API_KEY
              valueFrom:
                secretKeyRef: {name: baton-api-key, key: api-key}
          ports:
            - {name: http, containerPort: 8000}
          # /health fails while there is no worker, which starting the router again would not cure.
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending new connections for a moment after the pod is told to end.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cluster-key, mountPath: /etc/baton, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: cluster-key
          secret: {secretName: baton-cluster-key, defaultMode: 288} # 0440
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: baton
spec:
  selector: {app.kubernetes.io/name: baton, app.kubernetes.io/component: router}
  ports:
    - {name: http, port: 8000, targetPort: http}
