{{- $settings := dict
  "host" "0.0.0.0"
  "port" 8080
  "nats_url" .Values.nats.url
  "nats_replicas" .Values.nats.replicas
  "store" "s3"
  "s3_endpoint_url" .Values.s3.endpointUrl
  "s3_region" .Values.s3.region
  "s3_model_bucket" .Values.s3.modelBucket
  "s3_reward_bucket" .Values.s3.rewardBucket
  "backend" .Values.backend
  "owner_config_map" (include "modelyard.name" (list . "settings"))
  "kserve_namespace" .Release.Namespace
  "installation" .Release.Name
  "gpu_budget" .Values.gpuBudget
  "serving_classes" .Values.servingClasses
  "predictor_image" (include "modelyard.image" (list . "predictor"))
  "predictor_service_account" (include "modelyard.name" (list . "predictor"))
  "predictor_key_secret" .Values.secret
  "predictor_s3_secret" .Values.s3.readOnlySecret
}}
{{- if and .Values.s3.secret (has .Values.s3.readOnlySecret (list "" .Values.s3.secret)) }}
{{- fail "set s3.readOnlySecret: predictors need credentials of their own, which can only read" }}
{{- end }}
{{- if .Values.nats.enabled }}
{{- if .Values.nats.tlsSecret }}
{{- fail "the chart's own NATS has no TLS: set nats.enabled or nats.tlsSecret, and not both" }}
{{- end }}
{{- $urls := list }}
{{- range include "modelyard.natsHosts" . | splitList "," }}{{ $urls = append $urls (printf "nats://%s:4222" .) }}{{ end }}
{{- $_ := set $settings "nats_url" (join "," $urls) }}
{{- end }}
{{- if .Values.nats.tlsSecret }}
{{- $_ := set $settings "nats_ca_file" "/etc/nats-tls/ca.crt" }}
{{- if .Values.nats.mutualTls }}
{{- $_ := set $settings "nats_cert_file" "/etc/nats-tls/tls.crt" }}
{{- $_ := set $settings "nats_key_file" "/etc/nats-tls/tls.key" }}
{{- end }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- if regexMatch "_(key|password)$" $name }}
{{- fail (printf "settings.%s would be stored in a ConfigMap: put it in the Secret %s" $name $.Values.secret) }}
{{- end }}
{{- if hasKey $settings $name }}
{{- fail (printf "settings.%s is set by the chart: see values.yaml" $name) }}
{{- end }}
{{- if not (has $name (regexFindAll "(?m)^\\w+" ($.Files.Get "setting-names.txt") -1)) }}
{{- fail (printf "settings.%s is not a setting of any service; a predictor's go in its class's env" $name) }}
{{- end }}
{{- $_ := set $settings $name $value }}
{{- end }}
{{- /* What `service.ready` tells users' own services to call. */}}
{{- if not $settings.gateway_url }}
{{- $host := printf "%s.%s" (include "modelyard.name" (list . "gateway")) .Release.Namespace }}
{{- $_ := set $settings "gateway_url" (printf "http://%s:%v" $host .Values.gatewayService.port) }}
{{- end }}
{{- range $name, $value := $settings }}
{{- if regexMatch "://[^/@\" ]+@" (toJson $value) }}
{{- fail (printf "%s has a URL with credentials, which would be stored in a ConfigMap" $name) }}
{{- end }}
{{- end }}
{{- range $name, $class := .Values.servingClasses }}
{{- range $variable, $_ := $class.env }}
{{- if regexMatch "_(TOKEN|KEY|PASSWORD|SECRET)$" $variable }}
{{- fail (printf "servingClasses.%s.env.%s would be stored in a ConfigMap: put it in the predictors' S3 Secret" $name $variable) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "modelyard.metadata" (list . "settings") | nindent 2 }}
data:
  {{- range $name, $value := $settings }}
  {{- if not (has (toJson $value) (list "null" "\"\"")) }}
  MODELYARD_{{ upper $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
  {{- end }}
