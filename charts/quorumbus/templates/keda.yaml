{{- if .Values.keda.enabled }}
{{- $name := print (include "quorumbus.name" .) "-worker" }}
{{- $tls := .Values.kafka.tls }}
{{- $sasl := .Values.kafka.sasl }}
{{- $hasSecrets := or $tls.secretName $sasl.secretName }}
{{- $most := int (.Values.keda.maxReplicas | default .Values.partitions) }}
{{- if gt (int .Values.keda.minReplicas) $most }}
{{- fail (printf "keda.minReplicas is above the most replicas, %d (keda.maxReplicas, or else partitions)" $most) }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "quorumbus.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ int .Values.keda.minReplicas }}
  maxReplicaCount: {{ $most }}
  triggers:
    {{- range $group := list "workers" "routers" }}
    {{- /* With no topic named, KEDA adds up the lag on every topic that the group has offsets for. */}}
    - type: kafka
      name: {{ $group }}
      metadata:
        bootstrapServers: {{ quote $.Values.kafka.brokers }}
        consumerGroup: "{{ $.Values.prefix }}.{{ $group }}"
        lagThreshold: "{{ int $.Values.keda.lagThreshold }}"
        {{- /* KEDA's default is 1.0.0, and Kafka 4 dropped the protocol versions before 2.1. */}}
        version: 2.1.0
        tls: {{ ternary "enable" "disable" $tls.enabled }}
        sasl: {{ get (dict "" "none" "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") $sasl.mechanism }}
      {{- if $hasSecrets }}
      authenticationRef: {name: {{ $name }}}
      {{- end }}
    {{- end }}
{{- if $hasSecrets }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "quorumbus.metadata" (list . "worker") | nindent 2 }}
spec:
  secretTargetRef:
    {{- if $sasl.secretName }}
    - {parameter: username, name: {{ quote $sasl.secretName }}, key: {{ quote $sasl.usernameKey }}}
    - {parameter: password, name: {{ quote $sasl.secretName }}, key: {{ quote $sasl.passwordKey }}}
    {{- end }}
    {{- range $parameter, $key := dict "ca" $tls.caKey "cert" $tls.certKey "key" $tls.keyKey }}
    {{- if $key }}
    - {parameter: {{ $parameter }}, name: {{ quote $tls.secretName }}, key: {{ quote $key }}}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
