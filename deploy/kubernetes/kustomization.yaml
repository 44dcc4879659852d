# Create the secret first: see secret.example.yaml and docs/operate/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - install.yaml
  - deployment.yaml
  - podmonitor.yaml

# No image is published. Build one, push it, and name it here.
images:
  - name: scanner
    newName: registry.example.com/pg-maintenance-scanner
    newTag: 0.1.0

# The name gets a hash of the contents, so a changed profile replaces the pods.
configMapGenerator:
  - name: scanner-profiles
    files:
      - profile.toml
