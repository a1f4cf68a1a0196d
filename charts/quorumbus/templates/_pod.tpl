{{/* What the restricted Pod Security Standard asks of a pod, and a little more. Takes the user id. */}}
{{- define "quorumbus.restrictedPod" -}}
automountServiceAccountToken: false
{{- /* A Service named quorumbus-redis would set QUORUMBUS_REDIS_PORT and the like, among our settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "quorumbus.restrictedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The parts that the workers and the console share. */}}
{{- define "quorumbus.pod" -}}
{{ include "quorumbus.restrictedPod" 10001 }}
{{- range $field := list "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "quorumbus.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [quorumbus]
{{ include "quorumbus.restrictedContainer" . }}
{{- end }}

{{- define "quorumbus.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.kafka.tls.secretName }}
- {name: kafka-tls, secret: {secretName: {{ quote . }}}}
{{- end }}
{{- range .Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "quorumbus.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if .Values.kafka.tls.secretName }}
- {name: kafka-tls, mountPath: "{{ .Values.mountRoot }}/kafka", readOnly: true}
{{- end }}
{{- range .Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}
