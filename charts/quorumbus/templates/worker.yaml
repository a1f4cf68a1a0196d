{{- $worker := .Values.worker }}
{{- $part := list . "worker" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int $worker.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "quorumbus.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quorumbus.labels" $part | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/definitions" (toJson .Values.definitions | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "quorumbus.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $worker.drainSeconds 10 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "quorumbus.selector" $part | nindent 14 }}
      containers:
        - name: worker
          {{- include "quorumbus.container" . | nindent 10 }}
          args: [worker, {{ quote .Values.app }}]
          env:
            {{- include "quorumbus.connections" . | trim | nindent 12 }}
            {{- include "quorumbus.settings" (dict
              "TOPICS" (join "," .Values.kafka.topics)
              "START_FROM" .Values.kafka.startFrom
              "PARTITIONS" (int .Values.partitions)
              "REPLICATION_FACTOR" (int .Values.kafka.replicationFactor)
              "HTTP" (printf "%s:%d" .Values.bindAddress (int $worker.port))
              "LOG_FORMAT" $worker.logFormat
              "DRAIN_TIMEOUT" (printf "%ds" (int $worker.drainSeconds))
              "DEFINITIONS" (and .Values.definitions (print .Values.mountRoot "/definitions"))
            ) | trim | nindent 12 }}
            {{- range $worker.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ toJson $worker.envFrom }}
          ports:
            - {name: http, containerPort: {{ int $worker.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $worker.resources }}
          volumeMounts:
            {{- include "quorumbus.volumeMounts" . | nindent 12 }}
            {{- if .Values.definitions }}
            - {name: definitions, mountPath: "{{ .Values.mountRoot }}/definitions", readOnly: true}
            {{- end }}
      volumes:
        {{- include "quorumbus.volumes" . | nindent 8 }}
        {{- if .Values.definitions }}
        - {name: definitions, configMap: {name: {{ include "quorumbus.name" . }}-definitions}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "quorumbus.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ int $worker.port }}, targetPort: http}
