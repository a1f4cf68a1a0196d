{{- if not .Values.redis.url }}
{{- $redis := .Values.redis.bundled }}
{{- $password := .Values.redis.password }}
{{- $part := list . "redis" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  serviceName: {{ include "quorumbus.name" . }}-redis
  replicas: 1
  selector:
    matchLabels:
      {{- include "quorumbus.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quorumbus.selector" $part | nindent 8 }}
    spec:
      {{- include "quorumbus.restrictedPod" 999 | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote $redis.image }}
          {{- include "quorumbus.restrictedContainer" . | nindent 10 }}
          command: [redis-server]
          args: [
            --dir, /data, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
            --hash-max-listpack-value, "512", --auto-aof-rewrite-min-size, 1gb,
            {{- if $password.secretName }}
            --requirepass, $(REDISCLI_AUTH),
            {{- else }}
            --protected-mode, "no",
            {{- end }}
          ]
          {{- if $password.secretName }}
          env:
            {{- include "quorumbus.fromSecret" (list "REDISCLI_AUTH" $password.secretName $password.key) | trim | nindent 12 }}
          {{- end }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 5
          resources: {{ toJson $redis.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote $redis.storage }}}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "quorumbus.selector" $part | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "quorumbus.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "quorumbus.selector" $part | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: quorumbus
              app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}
