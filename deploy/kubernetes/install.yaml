apiVersion: batch/v1
kind: Job
metadata:
  name: scanner-install
spec:
  # A job cannot be changed, so it removes itself to make way for the next version.
  ttlSecondsAfterFinished: 300
  backoffLimit: 4
  template:
    metadata:
      labels:
        app.kubernetes.io/name: scanner-install
    spec:
      restartPolicy: Never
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
        - name: install
          image: scanner
          args: [install, --grant, scanner_daemon]
          env:
            - name: SCANNER_PROFILE
              value: /etc/scanner/profiles
            - name: SCANNER_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: scanner-database, key: install-url}
          volumeMounts:
            - {name: profiles, mountPath: /etc/scanner/profiles, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
