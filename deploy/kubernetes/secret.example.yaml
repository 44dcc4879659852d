# This is not in kustomization.yaml, so that applying never overwrites the real secret.
apiVersion: v1
kind: Secret
metadata:
  name: scanner-database
stringData:
  install-url: postgresql://app_owner:PASSWORD@db.example.com/app?sslmode=verify-full&sslrootcert=system
  daemon-url: postgresql://scanner_daemon:PASSWORD@db.example.com/app?sslmode=verify-full&sslrootcert=system
