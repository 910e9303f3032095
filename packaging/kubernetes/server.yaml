# Servers hold the App's key and no cloud credentials, and run no Terraform.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: terrace-server
spec:
  replicas: 2
  selector:
    matchLabels: {app: terrace-server}
  template:
    metadata:
      labels: {app: terrace-server}
    spec:
      enableServiceLinks: false # they would set variables that start with TERRACE_
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: terrace-server}
      containers:
        - name: terrace
          image: terrace
          args: [serve, --workers, "0"]
          envFrom:
            - secretRef: {name: terrace-app} # terrace.env; the variables below win
          env:
            - {name: TERRACE_LISTEN, value: ":8080"}
            - {name: TERRACE_DATA_DIR, value: /var/lib/terrace}
            - {name: TERRACE_APP_KEY_FILE, value: /run/secrets/terrace/app.pem}
            - name: TERRACE_REDIS_URL
              valueFrom:
                secretKeyRef: {name: terrace-store, key: url}
            - name: TERRACE_STORE_KEY
              valueFrom:
                secretKeyRef: {name: terrace-store, key: key}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop: # webhooks arrive until the Service has dropped the pod
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/terrace}
            - {name: tmp, mountPath: /tmp}
            - {name: app-key, mountPath: /run/secrets/terrace, readOnly: true}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: app-key
          secret: {secretName: terrace-app-key, defaultMode: 288} # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: terrace
spec:
  selector: {app: terrace-server}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: terrace-server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: terrace-server}
