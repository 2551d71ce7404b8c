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
    python -m deploy.kuberay --run-dir s3://my-bucket/runs/first --minutes 60 --actors 8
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
    autoscalerOptions:
      version: v2  # Only if it is named do the pods get `restartPolicy: Never`, which it needs.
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
          terminationGracePeriodSeconds: 150  # The last save gets 120 s, and Ray's exit the rest.
          containers:
            - name: ray-head
              image: &image registry.example.com/flapx:0.2.0
              lifecycle:
                preStop:
                  # Kubernetes signals only `ray start`, so this tells the driver to save, and waits.
                  # After `ray job stop`, KubeRay would call the job complete and not retry it.
                  exec:
                    command:
                      - bash
                      - -c
                      - |
                        read -r pid < ~/flapx-driver.pid && kill "$pid" || exit 0
                        while kill -0 "$pid" 2> /dev/null; do sleep 0.5; done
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
            terminationGracePeriodSeconds: 150
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                env:
                  # When all pods are deleted at once, the last save still needs the learner.
                  - {name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S, value: "120"}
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
                image: *image
                resources:
                  requests: {cpu: "4", memory: 4Gi}
                  limits: {cpu: "4", memory: 4Gi}
  # KubeRay gives up for good on a head that is silent for 300 s, but it retries the job if the
  # submitter fails. So the submitter checks the head, and fails after 120 s with no second try.
  submitterConfig:
    backoffLimit: 0
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 5
      affinity:
        podAntiAffinity:  # It cannot report the loss of a node that it shares with the head.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {ray.io/node-type: head}
      containers:
        - name: ray-job-submitter
          image: *image
          livenessProbe:
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 12
            exec:
              command:
                - python
                - -c
                - |
                  import os, urllib.request
                  head = os.environ["RAY_DASHBOARD_ADDRESS"]
                  urllib.request.urlopen(f"http://{head}/api/gcs_healthz", timeout=5)
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
