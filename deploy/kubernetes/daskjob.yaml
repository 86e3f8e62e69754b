# One run on a cluster of its own. It needs the Dask operator, the image in a registry that the nodes
# can pull from, and a ReadWriteMany claim named graphpert-data that holds job.toml and its inputs.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: graphpert-study
spec:
  job:
    spec:
      restartPolicy: Never # the operator would otherwise rerun a bad job for ever
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: runner
          image: &image graphpert:0.1.0
          # The operator sets DASK_SCHEDULER_ADDRESS. --wait covers the time that pods take to start.
          args: [graphpert, run, /data/job.toml, --out, "/data/runs/{date}", --wait, "900"]
          securityContext: &container-security
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 500m, memory: 2Gi }
          volumeMounts: &mounts
            - { name: data, mountPath: /data }
      volumes: &volumes
        - name: data
          persistentVolumeClaim: { claimName: graphpert-data }
  cluster:
    spec:
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          containers:
            - name: worker
              image: *image
              args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --no-dashboard]
              securityContext: *container-security
              resources:
                requests: { cpu: "1", memory: 4Gi }
                limits: { memory: 4Gi }
              volumeMounts: *mounts
          volumes: *volumes
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler, --no-dashboard]
              securityContext: *container-security
              resources:
                requests: { cpu: "1", memory: 2Gi }
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
                - { name: http-dashboard, containerPort: 8787, protocol: TCP }
              readinessProbe:
                tcpSocket: { port: tcp-comm }
                periodSeconds: 2
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: graphpert-study
            dask.org/component: scheduler
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
            - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
