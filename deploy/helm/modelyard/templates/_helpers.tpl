{{/* Each of these takes a list: the root context, then a component's name. */}}

{{- define "modelyard.name" -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "modelyard.selector" -}}
app.kubernetes.io/name: modelyard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "modelyard.metadata" -}}
name: {{ include "modelyard.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "modelyard.selector" . | nindent 2 }}
{{- end }}

{{- define "modelyard.image" -}}
{{- $root := first . -}}
{{ $root.Values.images.prefix }}modelyard-{{ last . }}:{{ $root.Values.images.tag | default $root.Chart.AppVersion }}
{{- end }}

{{- define "modelyard.secretEnv" -}}
{{- $name := last . -}}
{{- $keys := dict "MODELYARD_NATS_PASSWORD" (printf "nats-%s" $name) -}}
{{- if has $name (list "deployer" "checker" "scorer" "gateway") }}
{{- $_ := set $keys "MODELYARD_PREDICTOR_KEY" "predictor-key" }}
{{- end }}
{{- if has $name (list "quantizer" "scorer") }}{{ $_ := set $keys "HF_TOKEN" "hf-token" }}{{ end }}
{{- if eq $name "scorer" }}{{ $_ := set $keys "MODELYARD_JUDGE_KEY" "judge-key" }}{{ end }}
{{- if eq $name "gateway" }}{{ $_ := set $keys "MODELYARD_ADMIN_KEY" "admin-key" }}{{ end }}
{{- range $variable, $key := $keys }}
- name: {{ $variable }}
  valueFrom:
    secretKeyRef:
      name: {{ (first $).Values.secret | quote }}
      key: {{ $key }}
      optional: {{ has $key (list "hf-token" "judge-key") }}
{{- end }}
{{- end }}

{{/* These two take the root context, and give a comma-separated list. */}}

{{- define "modelyard.natsHosts" -}}
{{- $name := include "modelyard.name" (list . "nats") -}}
{{- range $number := until (int .Values.nats.replicas) }}{{ if $number }},{{ end }}{{ $name }}-{{ $number }}.{{ $name }}.{{ $.Release.Namespace }}.svc{{ end }}
{{- end }}

{{- define "modelyard.natsUsers" -}}
{{ concat (keys .Values.services | sortAlpha) (list "admin" "evaluator" "cluster") | join "," }}
{{- end }}
