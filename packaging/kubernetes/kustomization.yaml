# Two servers, two pools of workers and a Valkey. docs/install.md says which secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: terrace
resources:
  - server.yaml
  - valkey.yaml
  - workers
  - workers-prod
images:
  - name: terrace
    newName: registry.example.com/terrace
    newTag: v1.0.0
