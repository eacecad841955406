# One list, so that the two roles can share a pod's description. A worker takes its role from its pod's label.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: baton-prefill
      labels: &prefill {app.kubernetes.io/name: baton, app.kubernetes.io/component: worker, role: prefill}
    spec:
      strategy: &strategy
        rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
      # A new worker is looked up and linked before an old one is ended.
      minReadySeconds: 40
      selector:
        matchLabels: *prefill
      template:
        metadata:
          labels: *prefill
          annotations: &scrape {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
        spec: &pod
          # --drain-timeout, and time for the model to end its last step.
          terminationGracePeriodSeconds: 90
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: baton
              image: baton
              args:
                - worker
                - $(MODEL)
                - --role=$(ROLE)
                - --behind-router
                - --host=$(POD_IP)
                - --port=8000
                - --transfer-port=8001
                - --cluster-key-file=/etc/baton/cluster.key
                - --drain-timeout=60
                # The defaults of these two would follow the node's size, and not the pod's.
                - --threads=$(CORES)
                - --prefix-cache-mib=1024
              env:
                - name: MODEL
                  valueFrom:
                    configMapKeyRef: {name: baton, key: MODEL}
                - name: ROLE
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['role']"}
                - name: POD_IP
                  valueFrom:
                    fieldRef: {fieldPath: status.podIP}
                - name: CORES
                  valueFrom:
                    resourceFieldRef: {resource: requests.cpu}
              ports:
                - {name: http, containerPort: 8000}
                - {name: transfer, containerPort: 8001}
              # Half an hour, to download and load the model.
              startupProbe:
                httpGet: &health {path: /health, port: http}
                periodSeconds: 2
                failureThreshold: 900
              readinessProbe:
                httpGet: *health
                periodSeconds: 2
                timeoutSeconds: 2
              livenessProbe:
                httpGet: *health
                timeoutSeconds: 5
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: cluster-key, mountPath: /etc/baton, readOnly: true}
                - {name: models, mountPath: /models}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: cluster-key
              secret: {secretName: baton-cluster-key, defaultMode: 288} # 0440
            - name: models
              persistentVolumeClaim: {claimName: baton-models}
            - name: scratch
              emptyDir: {}

  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: baton-decode
      labels: &decode {app.kubernetes.io/name: baton, app.kubernetes.io/component: worker, role: decode}
    spec:
      strategy: *strategy
      minReadySeconds: 40
      selector:
        matchLabels: *decode
      template:
        metadata:
          labels: *decode
          annotations: *scrape
        spec: *pod

  # Headless: each name resolves to the addresses of its ready pods.
  - apiVersion: v1
    kind: Service
    metadata:
      name: baton-prefill
    spec:
      clusterIP: None
      selector: *prefill
      ports: &ports
        - {name: http, port: 8000}

  - apiVersion: v1
    kind: Service
    metadata:
      name: baton-decode
    spec:
      clusterIP: None
      selector: *decode
      ports: *ports

  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: baton-models
    spec:
      accessModes: [ReadWriteMany]
      resources:
        requests: {storage: 50Gi}
