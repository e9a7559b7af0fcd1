{{- range $name, $service := merge (dict "predictor" .Values.predictor) .Values.services }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "modelyard.metadata" (list $ $name) | nindent 2 }}
  {{- with $service.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- with $.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "modelyard.metadata" (list . "deployer") | nindent 2 }}
rules:
  {{- if eq .Values.backend "kserve" }}
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [list, watch, create, patch, delete]
  {{- else }}
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, create, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "modelyard.name" (list . "settings") }}]
    verbs: [get]
  {{- end }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "modelyard.metadata" (list . "deployer") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "modelyard.name" (list . "deployer") }}
subjects:
  - kind: ServiceAccount
    name: {{ include "modelyard.name" (list . "deployer") }}
    namespace: {{ .Release.Namespace | quote }}
