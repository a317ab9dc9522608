{{- if include "ontick.console.enabled" . }}
{{- $console := .Values.console }}
{{- $sqlite := not $console.database.existingSecret }}
{{- if and $sqlite (gt (int $console.replicas) 1) }}
{{- fail "console.replicas above 1 needs PostgreSQL: set console.database.existingSecret" }}
{{- end }}
{{- $secrets := dict }}
{{- with $console.notify.existingSecret }}
{{- $_ := set $secrets "notify" . }}
{{- end }}
{{- if eq $console.auth "proxy" }}
{{- $_ := set $secrets "proxy" (required "console.auth=proxy needs console.proxy.existingSecret" $console.proxy.existingSecret) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ontick.console.metadata" . | nindent 2 }}
spec:
  replicas: {{ $console.replicas }}
  strategy:
    # A new pod on another node could not mount the volume while the old one has it.
    type: {{ $sqlite | ternary "Recreate" "RollingUpdate" }}
  selector:
    matchLabels:
      {{- include "ontick.console.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ontick.console.labels" . | fromYaml) $console.podLabels | toYaml | nindent 8 }}
      {{- with $console.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ontick.console.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      # A Service called ontick-console would set ONTICK_CONSOLE_* variables.
      enableServiceLinks: false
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
            - name: ONTICK_CONSOLE_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ $console.database.existingSecret | quote }}
                  key: {{ $console.database.key | quote }}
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
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if and $sqlite $console.persistence.enabled }}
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
