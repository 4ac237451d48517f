# All that tslock needs in a namespace. Give your pods `serviceAccountName: tslock`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tslock
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tslock
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tslock
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tslock
subjects:
  - kind: ServiceAccount
    name: tslock
