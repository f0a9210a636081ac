# Two pods of one GPU each. First:
#   kubectl create configmap train --from-file=train.py --from-file=purlin_capture.py
# To capture again, at a step that is a few minutes away:
#   kubectl annotate pods -l job-name=train purlin/capture-at=15000 --overwrite
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  selector: {job-name: train}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      annotations: {purlin/capture-at: "100"}
    spec:
      restartPolicy: Never
      subdomain: train
      containers:
        - name: train
          image: &image rocm/pytorch:latest
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=1
            - --node-rank=$(NODE_RANK)
            - --master-addr=train-0.train
            - /example/train.py
          env:
            - {name: PURLIN_IMAGE, value: *image}
            - name: NODE_RANK
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            limits: {amd.com/gpu: 1}
          volumeMounts:
            - {name: example, mountPath: /example}
            - {name: capture, mountPath: /purlin/capture}
            - {name: pod, mountPath: /purlin/pod}
      volumes:
        - name: example
          configMap: {name: train}
        # The chart's agent.captureDir. It is the node's, so a capture outlives its pod.
        - name: capture
          hostPath: {path: /var/spool/purlin-capture, type: DirectoryOrCreate}
        - name: pod
          downwardAPI:
            items:
              - {path: labels, fieldRef: {fieldPath: metadata.labels}}
              - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
