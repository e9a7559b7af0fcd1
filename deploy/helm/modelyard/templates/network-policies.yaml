{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
# The services talk through NATS, so nothing but monitoring needs to reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "modelyard.metadata" (list . "services") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: modelyard
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  policyTypes: [Ingress]
  {{- with $policy.monitoringFrom }}
  ingress:
    - ports: [{port: 8080}]
      from: {{ toJson . }}
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "modelyard.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "modelyard.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from: {{ toJson $policy.gatewayFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "modelyard.metadata" (list . "predictors") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      modelyard/installation: {{ .Release.Name | quote }}
  policyTypes: [Ingress{{ if $policy.predictorEgress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- range list "gateway" "deployer" "checker" "scorer" }}
        - podSelector:
            matchLabels:
              {{- include "modelyard.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- with $policy.monitoringFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- with $policy.predictorEgress }}
  egress: {{ toJson . }}
  {{- end }}
{{- if .Values.nats.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "modelyard.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "modelyard.selector" (list . "nats") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: modelyard
              app.kubernetes.io/instance: {{ .Release.Name | quote }}
        {{- with $policy.natsFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels:
              {{- include "modelyard.selector" (list . "nats") | nindent 14 }}
{{- end }}
{{- end }}
