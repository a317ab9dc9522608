{{- if and (include "ontick.console.enabled" .) (.Values.console.ingress).enabled }}
{{- $console := .Values.console }}
{{- $url := urlParse $console.externalUrl }}
{{- if or (ne $url.scheme "https") (trimSuffix "/" $url.path) }}
{{- fail "console.ingress needs console.externalUrl, such as https://ontick.example.com, with no path" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "ontick.console.metadata" . | nindent 2 }}
  {{- with $console.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $console.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $url.hostname }}]
      {{- with $console.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "ontick.console.name" . }}
                port: {name: http}
{{- end }}
