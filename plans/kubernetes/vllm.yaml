# One LLM server, for ../sites/lab_kubernetes.yaml. It is the simulated lab's vLLM, whose image is
# Python with bisect's package in it. Build that in the checkout, and push it where your nodes pull:
#
#   printf 'FROM python:3.11-slim\nCOPY bisect/bisector /lab/bisector\n' |
#     docker build --tag images.example/bisect-lab:1 --file - .
apiVersion: apps/v1
kind: Deployment
metadata:
  name: glm5
spec:
  selector:
    matchLabels: {app: glm5}
  template:
    metadata:
      labels: {app: glm5}
    spec:
      containers:
        - name: vllm
          image: images.example/bisect-lab:1
          workingDir: /lab
          command: [/bin/sh, -c]
          args:
            - >-
              exec python3 -m bisector.lab.vllm.serve /models/GLM-5-NVFP4
              --served-model-name glm-5 --host 0.0.0.0 --port 8000
              --tensor-parallel-size 8 --gpu-memory-utilization 0.92 --enforce-eager
              --enable-auto-tool-choice --tool-call-parser glm47
          ports:
            - containerPort: 8000
          resources:
            requests: {cpu: 50m, memory: 64Mi} # a real one also has nvidia.com/gpu: 8
          readinessProbe:
            httpGet: {path: /health, port: 8000}
            periodSeconds: 1
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: glm5
spec:
  selector: {app: glm5}
  ports:
    - port: 8000
