{{/* Short enough for a suffix and a StatefulSet's revision hash; a long one ends in a hash to stay unique. */}}
{{- define "quorumbus.name" -}}
{{- $name := contains "quorumbus" .Release.Name | ternary .Release.Name (printf "%s-quorumbus" .Release.Name) -}}
{{- if gt (len $name) 44 -}}
{{- printf "%s-%s" (trunc 35 $name) (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{/* These three take (list $ COMPONENT). */}}
{{- define "quorumbus.selector" -}}
app.kubernetes.io/name: quorumbus
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "quorumbus.labels" -}}
{{ include "quorumbus.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "quorumbus.metadata" -}}
name: {{ include "quorumbus.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "quorumbus.labels" . | nindent 2 }}
{{- end }}
