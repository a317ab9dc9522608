{{/* Single sign-on: oauth2-proxy in front of the console, in the same pod. */}}
{{- define "ontick.console.ssoConfig" -}}
{{- $console := .Values.console }}
{{- $sso := $console.sso -}}
server:
  bindAddress: ":{{ int $sso.port }}"
upstreamConfig:
  upstreams:
    - id: console
      path: /
      uri: http://127.0.0.1:{{ include "ontick.console.port" . }}
      flushInterval: 100ms
      timeout: 5m
providers:
  - id: oidc
    provider: oidc
    clientID: {{ required "console.sso needs console.sso.clientId" $sso.clientId | quote }}
    clientSecretFile: /etc/ontick/proxy/client-secret
    scope: {{ join " " $sso.scopes | quote }}
    code_challenge_method: S256
    oidcConfig:
      issuerURL: {{ required "console.sso needs console.sso.issuerUrl" $sso.issuerUrl | quote }}
      insecureSkipNonce: false
      audienceClaims: [aud]
      emailClaim: {{ quote $sso.userClaim }}
      userIDClaim: {{ quote $sso.userClaim }}
      groupsClaim: {{ quote $sso.groupsClaim }}
# Each of these replaces a header of that name that the viewer has sent.
injectRequestHeaders:
  - name: X-Ontick-Proxy-Secret
    values:
      - secretSource: {fromFile: /etc/ontick/proxy/{{ $console.proxy.key }}}
  - name: {{ $console.proxy.userHeader | default "X-Forwarded-User" | quote }}
    values:
      - claimSource: {claim: email}
  - name: {{ $console.proxy.groupsHeader | default "X-Forwarded-Groups" | quote }}
    values:
      - claimSource: {claim: groups}
{{- end }}

{{- define "ontick.console.ssoContainer" -}}
{{- $console := .Values.console }}
{{- $sso := $console.sso }}
{{- if not (hasPrefix "https://" $console.externalUrl) }}
{{- fail "console.sso needs console.externalUrl, starting with https://" }}
{{- end -}}
- name: sso
  image: {{ required "console.sso needs console.sso.image, an image of oauth2-proxy" $sso.image | quote }}
  args:
    - --alpha-config=/etc/ontick/sso/config.yaml
    - --cookie-secret-file=/etc/ontick/proxy/cookie-secret
    - --cookie-samesite=lax
    - --cookie-expire={{ $sso.sessionLength }}
    - --session-cookie-minimal
    - --email-domain=*
    - --skip-provider-button
    - --skip-auth-route=GET=^/(metrics|healthz|readyz)$
    - {{ printf "--redirect-url=%s/oauth2/callback" (trimSuffix "/" $console.externalUrl) | quote }}
    - --request-logging=false
  ports:
    - {name: sso, containerPort: {{ int $sso.port }}, protocol: TCP}
  readinessProbe:
    httpGet: {path: /ping, port: sso}
  resources:
    {{- toYaml $sso.resources | nindent 4 }}
  securityContext:
    {{- toYaml .Values.securityContext | nindent 4 }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - {name: sso, mountPath: /etc/ontick/sso, readOnly: true}
    - {name: proxy, mountPath: /etc/ontick/proxy, readOnly: true}
{{- end }}

{{- if and (include "ontick.console.enabled" .) (include "ontick.console.sso" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ontick.console.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "ontick.console.ssoConfig" . | nindent 4 }}
{{- end }}
