# All that bisect needs in a workload's namespace. It cannot write to a workload, or read a Secret.
# Whoever may make a pod there may mount that namespace's Secrets in it, so grant it with care.
#
#   kubectl apply -n NAMESPACE -f role.yaml
#   kubectl create rolebinding bisect -n NAMESPACE --role bisect --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bisect
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get]}
  # The copies, and the Jobs whose deadlines are their leases.
  - {apiGroups: [""], resources: [pods, configmaps], verbs: [get, create, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create, patch, delete]}
  # Reaching a copy, reading flips back, and keeping the evidence of a crash.
  - {apiGroups: [""], resources: [pods/portforward, pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
