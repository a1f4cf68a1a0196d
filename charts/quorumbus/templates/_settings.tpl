{{/* A map of settings as QUORUMBUS_* variables, without the empty ones. `$$` stops Kubernetes expanding `$(`. */}}
{{- define "quorumbus.settings" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {name: QUORUMBUS_{{ $name }}, value: {{ toString $value | replace "$" "$$" | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "quorumbus.fromSecret" }}
- name: {{ index . 0 }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}}
{{- end }}

{{/* How to reach Kafka and Redis. */}}
{{- define "quorumbus.connections" -}}
{{- include "quorumbus.checkConnections" . }}
{{- $tls := .Values.kafka.tls }}
{{- $sasl := .Values.kafka.sasl }}
{{- $transport := ternary "SSL" "PLAINTEXT" $tls.enabled }}
{{- include "quorumbus.settings" (dict
  "PREFIX" .Values.prefix
  "REDIS" (.Values.redis.url | default (printf "redis://%s-redis:6379" (include "quorumbus.name" .)))
  "KAFKA" .Values.kafka.brokers
  "KAFKA_SECURITY_PROTOCOL" (empty $sasl.mechanism | ternary $transport (print "SASL_" $transport))
  "KAFKA_SASL_MECHANISM" $sasl.mechanism
  "KAFKA_CA_FILE" (and $tls.caKey (printf "%s/kafka/%s" .Values.mountRoot $tls.caKey))
  "KAFKA_CERT_FILE" (and $tls.certKey (printf "%s/kafka/%s" .Values.mountRoot $tls.certKey))
  "KAFKA_KEY_FILE" (and $tls.keyKey (printf "%s/kafka/%s" .Values.mountRoot $tls.keyKey))
) }}
{{- if $sasl.mechanism }}
{{- include "quorumbus.fromSecret" (list "QUORUMBUS_KAFKA_USERNAME" $sasl.secretName $sasl.usernameKey) }}
{{- include "quorumbus.fromSecret" (list "QUORUMBUS_KAFKA_PASSWORD" $sasl.secretName $sasl.passwordKey) }}
{{- end }}
{{- with .Values.redis.password.secretName }}
{{- include "quorumbus.fromSecret" (list "QUORUMBUS_REDIS_PASSWORD" . $.Values.redis.password.key) }}
{{- end }}
{{- end }}

{{/* Half of a security setting must not quietly come out as none. */}}
{{- define "quorumbus.checkConnections" -}}
{{- $tls := .Values.kafka.tls }}
{{- if regexMatch "://[^/]*:.*@|[?&]password=" .Values.redis.url }}
{{- fail "redis.url holds a password: put it in a Secret, and name that in redis.password.secretName" }}
{{- end }}
{{- if ne (empty .Values.kafka.sasl.mechanism) (empty .Values.kafka.sasl.secretName) }}
{{- fail "kafka.sasl needs both mechanism and secretName" }}
{{- end }}
{{- if ne (empty $tls.certKey) (empty $tls.keyKey) }}
{{- fail "kafka.tls needs both certKey and keyKey, or neither" }}
{{- end }}
{{- if ne (empty $tls.secretName) (empty (or $tls.caKey $tls.certKey)) }}
{{- fail "kafka.tls.secretName goes with caKey, or certKey and keyKey, to say what is in it" }}
{{- end }}
{{- if and $tls.secretName (not $tls.enabled) }}
{{- fail "kafka.tls.secretName has no effect without kafka.tls.enabled" }}
{{- end }}
{{- end }}
