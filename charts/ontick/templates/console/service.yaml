{{- if include "ontick.console.enabled" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "ontick.console.metadata" . | nindent 2 }}
  {{- with .Values.console.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.console.service.type }}
  selector:
    {{- include "ontick.console.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ include "ontick.console.port" . }}
      targetPort: {{ include "ontick.console.sso" . | empty | ternary "http" "sso" }}
      protocol: TCP
{{- end }}
