# What the kubernetes backend needs, and no more. Apply it to the namespace that trials run in:
#   kubectl apply --namespace agentic-orchestration --filename deploy/kubernetes/rbac.yaml
# The account is for the process that works a run. Trial Pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tackroom
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tackroom
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  # To say why a trial did not start, or left no result.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  # Each Job owns its Secret, so the cluster deletes it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tackroom
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tackroom
subjects:
  - kind: ServiceAccount
    name: tackroom
