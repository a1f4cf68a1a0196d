{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "quorumbus.metadata" (list . "worker") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  {{- /* While Kafka or Redis is down no worker is ready, and that must not block draining a node. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "quorumbus.selector" (list . "worker") | nindent 6 }}
{{- end }}
