# This needs KubeRay 1.6 or newer. Set the image and the bucket, and create two secrets:
#   kubectl create secret generic flapx-ray-token --from-literal=auth_token="$(openssl rand -hex 32)"
#   kubectl create secret generic flapx-storage --from-literal=AWS_ACCESS_KEY_ID=... \
#       --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: flapx
spec:
  # The device is set to cuda explicitly, so that the learner waits for the GPU pod.
  entrypoint: >-
    python -m deploy.cluster --run-dir s3://my-bucket/runs/first --minutes 60 --actors 8
    --learner.device cuda --learner.threads 2 --metrics-host 0.0.0.0 --metrics-port 9470
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_WAIT_TIME_S: "120"
      PYTHONUNBUFFERED: "1"
  backoffLimit: 10  # Each retry gets a new cluster, and continues from the newest checkpoint.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    enableInTreeAutoscaling: true  # This lets `flapx scale` add pods.
    authOptions:
      mode: token
      secretName: flapx-ray-token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # Only the driver runs on the head.
        disable-usage-stats: "true"
      template:
        metadata:
          labels:
            app.kubernetes.io/part-of: flapx
        spec:
          containers:
            - name: ray-head
              image: registry.example.com/flapx:0.1.0
              envFrom:
                - secretRef: {name: flapx-storage}  # Only the driver accesses the run directory.
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: flapx-metrics, containerPort: 9470}
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
    workerGroupSpecs:
      - groupName: learner
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/flapx:0.1.0
                resources:
                  requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
      - groupName: actors  # These may be spot machines.
        replicas: 2
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray-worker
                image: registry.example.com/flapx:0.1.0
                resources:
                  requests: {cpu: "4", memory: 4Gi}
                  limits: {cpu: "4", memory: 4Gi}
