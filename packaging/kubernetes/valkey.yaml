# One Valkey on a volume. Leave this file out to use a managed Redis or Sentinel.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
spec:
  serviceName: valkey
  replicas: 1
  selector:
    matchLabels: {app: valkey}
  template:
    metadata:
      labels: {app: valkey}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: terrace # it has valkey-server
          command: [valkey-server, /run/secrets/valkey/valkey.conf]
          args: [--dir, /data, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory, 1gb, --maxmemory-policy, noeviction]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 1
          resources:
            requests: {cpu: 100m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: password, mountPath: /run/secrets/valkey, readOnly: true}
      volumes:
        - name: password
          secret:
            secretName: terrace-store
            defaultMode: 288 # 0440
            items:
              - {key: valkey.conf, path: valkey.conf}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  selector: {app: valkey}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: valkey
spec:
  podSelector:
    matchLabels: {app: valkey}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [terrace-server, terrace-worker]}
      ports:
        - port: redis
