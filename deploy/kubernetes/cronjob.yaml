# Submits daskjob.yaml every night, with the right to create DaskJobs in this namespace and no other.
#
#   kubectl create configmap graphpert-daskjob --from-file=daskjob.yaml
#   kubectl apply -f cronjob.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: graphpert-submitter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: graphpert-submitter
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: graphpert-submitter
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: graphpert-submitter }
subjects:
  - { kind: ServiceAccount, name: graphpert-submitter }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: graphpert-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: graphpert-submitter
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: { type: RuntimeDefault }
          initContainers:
            # The scheduler's selector repeats the job's name, so generateName would not do.
            - name: add-date
              image: graphpert:0.1.0
              command:
                - sh
                - -c
                - sed "s/graphpert-study/graphpert-`date +%Y%m%d`/" /template/daskjob.yaml > /dated/daskjob.yaml
              securityContext: &container-security
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: template, mountPath: /template }
                - { name: dated, mountPath: /dated }
          containers:
            - name: submit
              image: rancher/kubectl:v1.32.2
              # Validation in the client would need the right to list resource definitions.
              args: [create, --validate=false, --cache-dir=/dated/cache, -f, /dated/daskjob.yaml]
              securityContext: *container-security
              volumeMounts:
                - { name: dated, mountPath: /dated }
          volumes:
            - name: template
              configMap: { name: graphpert-daskjob }
            - name: dated
              emptyDir: {}
