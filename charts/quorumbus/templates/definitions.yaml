{{- if .Values.definitions }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "quorumbus.metadata" (list . "definitions") | nindent 2 }}
data:
  {{- toYaml .Values.definitions | nindent 2 }}
{{ end }}
