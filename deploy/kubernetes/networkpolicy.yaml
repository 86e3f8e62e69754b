# Whoever reaches a Dask port can run code. Admit only this namespace's Dask pods, and the operator.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: graphpert-dask
spec:
  podSelector: &dask-pods
    matchExpressions:
      - { key: dask.org/cluster-name, operator: Exists }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *dask-pods
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: dask-operator }
