{{- if .Values.generateSecret }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace .Values.secret).data | default dict }}
{{- $keys := list "admin-key" "predictor-key" }}
{{- range include "modelyard.natsUsers" . | splitList "," }}{{ $keys = append $keys (printf "nats-%s" .) }}{{ end }}
{{- range $keys }}
{{- /* It starts with a letter, or NATS might read it as a number. */}}
{{- if not (hasKey $data .) }}{{ $_ := set $data . (printf "s%s" (randAlphaNum 40) | b64enc) }}{{ end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Values.secret | quote }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    # As do NATS's volumes, so that a later install opens with the same keys.
    helm.sh/resource-policy: keep
data:
  {{- range $keys }}
  {{ . }}: {{ get $data . }}
  {{- end }}
{{- end }}
