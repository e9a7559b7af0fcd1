{{- $s3 := .Values.s3 }}
{{- $s3Secrets := dict
  "quantizer" $s3.secret
  "scorer" ($s3.dataSecret | default $s3.secret)
  "gateway" ($s3.dataSecret | default $s3.secret)
}}
{{- range $name, $service := .Values.services }}
{{- $component := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "modelyard.metadata" $component | nindent 2 }}
spec:
  {{- /* With replicas set to null, an autoscaler has the say. */}}
  {{- if hasKey $service "replicas" }}
  replicas: {{ $service.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "modelyard.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "modelyard.selector" $component | nindent 8 }}
      annotations:
        checksum/settings: {{ include (print $.Template.BasePath "/settings.yaml") $ | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: {{ include "modelyard.name" $component }}
      automountServiceAccountToken: {{ eq $name "deployer" }}
      # A Service named modelyard would otherwise set MODELYARD_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $service.gracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with pick $service "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
        - name: {{ $name }}
          image: {{ $service.image | default (include "modelyard.image" $component) | quote }}
          command: [modelyard, service, {{ $name }}]
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: {{ include "modelyard.name" (list $ "settings") }}}
            {{- with get $s3Secrets $name }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          env:
            - {name: MODELYARD_NATS_USER, value: {{ $name }}}
            {{- include "modelyard.secretEnv" $component | trim | nindent 12 }}
            {{- with $service.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml $service.resources | nindent 12 }}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          # Five minutes, so that a short NATS outage does not kill a long job.
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 30}
          {{- if eq $name "gateway" }}
          lifecycle:
            # Requests still arrive for a moment after a pod is told to stop.
            preStop: {exec: {command: [sleep, "5"]}}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/modelyard}
            - {name: tmp, mountPath: /tmp}
            {{- if $.Values.nats.tlsSecret }}
            - {name: nats-tls, mountPath: /etc/nats-tls, readOnly: true}
            {{- end }}
            {{- with $service.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with $.Values.nats.tlsSecret }}
        - {name: nats-tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $service.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
