apiVersion: apps/v1
kind: Deployment
metadata:
  name: scanner
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: scanner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: scanner
    spec:
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: scanner
      # A service named scanner would otherwise set SCANNER_* variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: profiles
          configMap: {name: scanner-profiles}
      containers:
        - name: scanner
          image: scanner
          args: [run]
          env:
            - name: SCANNER_PROFILE
              value: /etc/scanner/profiles
            - name: SCANNER_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: scanner-database, key: daemon-url}
            # Holds for a large installation: see docs/operate/pace.md.
            # - {name: SCANNER_MAX_WAL_RATE, value: 10MB}
            # - {name: SCANNER_MAX_ARCHIVE_QUEUE, value: "64"}
            # - {name: SCANNER_YIELD_TO_VACUUM, value: "true"}
          volumeMounts:
            - {name: profiles, mountPath: /etc/scanner/profiles, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 9741}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # This passes while the database is down, which a restart would not mend.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
