{{- if .Values.nats.enabled }}
{{- $nats := .Values.nats }}
{{- $component := list . "nats" }}
{{- $name := include "modelyard.name" $component }}
{{- $hosts := include "modelyard.natsHosts" . | splitList "," }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- if ne (eq (int .spec.replicas) 1) (eq (len $hosts) 1) }}
{{- fail "nats.replicas cannot change between 1 and several, as NATS would drop its streams. Back them up, and restore them into a new installation." }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "modelyard.metadata" $component | nindent 2 }}
data:
  nats.conf: |
    server_name: $POD_NAME
    listen: "0.0.0.0:4222"
    http: "0.0.0.0:8222"
    jetstream {
      store_dir: /data
      # The default syncs every two minutes.
      sync_interval: always
    }
    {{- if gt (len $hosts) 1 }}
    cluster {
      name: modelyard
      listen: "0.0.0.0:6222"
      # Clients know every server by name, and a pod's address changes.
      no_advertise: true
      authorization {user: cluster, password: $NATS_CLUSTER_PASSWORD}
      routes: [{{ range $number, $_ := $hosts }}{{ if $number }}, {{ end }}$ROUTE_{{ $number }}{{ end }}]
    }
    {{- end }}
    include ./users.conf
  users.conf: {{ .Files.Get "nats-users.conf" | required "the chart has no nats-users.conf" | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "modelyard.metadata" $component | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "modelyard.selector" $component | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "modelyard.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ $nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "modelyard.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "modelyard.selector" $component | nindent 8 }}
      annotations:
        checksum/users: {{ .Files.Get "nats-users.conf" | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.images.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "modelyard.selector" $component | nindent 14 }}
      containers:
        - name: nats
          image: {{ $nats.image | quote }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- range include "modelyard.natsUsers" . | splitList "," }}
            - name: NATS_{{ upper . }}_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ $.Values.secret | quote }}, key: nats-{{ . }}}}
            {{- end }}
            {{- range $number, $host := $hosts }}
            - {name: ROUTE_{{ $number }}, value: '"nats://cluster:$(NATS_CLUSTER_PASSWORD)@{{ $host }}:6222"'}
            {{- end }}
          resources:
            {{- toYaml $nats.resources | nindent 12 }}
          readinessProbe: {httpGet: {path: /healthz, port: 8222}, periodSeconds: 5, timeoutSeconds: 5}
          # JetStream stays off after a failed write, until the server restarts.
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: 8222}, failureThreshold: 30}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ $nats.storage.size }}}}
{{- if gt (len $hosts) 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "modelyard.metadata" $component | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "modelyard.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
