{{- if .Values.console.enabled }}
{{- $console := .Values.console }}
{{- $part := list . "console" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "quorumbus.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quorumbus.labels" $part | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "quorumbus.pod" . | nindent 6 }}
      containers:
        - name: console
          {{- include "quorumbus.container" . | nindent 10 }}
          args: [serve, --host, {{ trimAll "[]" .Values.bindAddress | quote }}, --port, "{{ int $console.port }}"]
          env:
            {{- include "quorumbus.connections" . | trim | nindent 12 }}
            {{- include "quorumbus.settings" (dict
              "TOPICS" (join "," .Values.kafka.topics)
              "USERS_FILE" (printf "%s/console/%s" .Values.mountRoot $console.users.key)
            ) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ int $console.port }}}
          readinessProbe:
            tcpSocket: {port: http}
          resources: {{ toJson $console.resources }}
          volumeMounts:
            {{- include "quorumbus.volumeMounts" . | nindent 12 }}
            - {name: users, mountPath: "{{ .Values.mountRoot }}/console", readOnly: true}
      volumes:
        {{- include "quorumbus.volumes" . | nindent 8 }}
        - name: users
          secret:
            secretName: {{ required "the console needs console.users.secretName: a Secret with lines from `quorumbus passwd`" $console.users.secretName | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "quorumbus.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ int $console.port }}, targetPort: http}
{{- end }}
