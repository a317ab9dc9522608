{{- if include "ontick.console.enabled" . }}
{{- $console := .Values.console }}
{{- $sqlite := not $console.database.existingSecret }}
{{- if and $sqlite (gt (int $console.replicas) 1) }}
{{- fail "console.replicas above 1 needs PostgreSQL: set console.database.existingSecret" }}
{{- end }}
{{- $copy := $console.database.copyFromVolume }}
{{- if and $copy (or $sqlite (not $console.persistence.enabled) (gt (int $console.replicas) 1)) }}
{{- fail "console.database.copyFromVolume needs console.database.existingSecret, the volume, and one replica" }}
{{- end }}
{{- $secrets := dict }}
{{- with ($console.database.ca).existingSecret }}
{{- if $sqlite }}{{ fail "console.database.ca goes with console.database.existingSecret" }}{{ end }}
{{- $_ := set $secrets "database-ca" . }}
{{- end }}
{{- with $console.notify.existingSecret }}
{{- $_ := set $secrets "notify" . }}
{{- end }}
{{- $sso := include "ontick.console.sso" . }}
{{- if eq (include "ontick.console.auth" .) "proxy" }}
{{- $_ := set $secrets "proxy" (required "console.auth=proxy and console.sso need console.proxy.existingSecret" $console.proxy.existingSecret) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ontick.console.metadata" . | nindent 2 }}
spec:
  replicas: {{ $console.replicas }}
  strategy:
    # A new pod on another node could not mount the volume while the old one has it.
    type: {{ if or $sqlite $copy }}Recreate{{ else }}RollingUpdate{{ end }}
  selector:
    matchLabels:
      {{- include "ontick.console.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ontick.console.labels" . | fromYaml) $console.podLabels | toYaml | nindent 8 }}
      {{- $annotations := deepCopy $console.podAnnotations }}
      {{- if $sso }}{{ $_ := set $annotations "checksum/sso" (include "ontick.console.ssoConfig" . | sha256sum) }}{{ end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ontick.console.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      # A Service called ontick-console would set ONTICK_CONSOLE_* variables.
      enableServiceLinks: false
      {{- if $copy }}
      initContainers:
        - name: copy-history
          image: {{ include "ontick.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [console, "--copy-from=sqlite:////data/console.db"]
          env:
            {{- include "ontick.console.databaseEnv" . | nindent 12 }}
            {{- with $console.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml $console.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
            {{- if hasKey $secrets "database-ca" }}
            - {name: database-ca, mountPath: /etc/ontick/database-ca, readOnly: true}
            {{- end }}
      {{- end }}
      containers:
        - name: console
          image: {{ include "ontick.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - console
            {{- include "ontick.console.flags" . | nindent 12 }}
          {{- if or $console.env (not $sqlite) }}
          env:
            {{- if not $sqlite }}
            {{- include "ontick.console.databaseEnv" . | nindent 12 }}
            {{- end }}
            {{- with $console.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ include "ontick.console.port" . }}
              protocol: TCP
          # It listens once the database is upgraded, which can take minutes for a large one.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $console.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $sqlite }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range $name, $_ := $secrets }}
            - {name: {{ $name }}, mountPath: /etc/ontick/{{ $name }}, readOnly: true}
            {{- end }}
        {{- if $sso }}
        {{- include "ontick.console.ssoContainer" . | nindent 8 }}
        {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $sso }}
        - {name: sso, configMap: {name: {{ include "ontick.console.name" . }}}}
        {{- end }}
        {{- if and (or $sqlite $copy) $console.persistence.enabled }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ $console.persistence.existingClaim | default (include "ontick.console.name" .) | quote }}
        {{- else if $sqlite }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
      securityContext:
        {{- toYaml $console.podSecurityContext | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $console $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
