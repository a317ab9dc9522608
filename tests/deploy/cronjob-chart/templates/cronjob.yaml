apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}
spec:
  schedule: {{ .Values.schedule | default "@yearly" | quote }}
  {{- with .Values.timeZone }}
  timeZone: {{ . }}
  {{- end }}
  {{- if hasKey .Values "suspend" }}
  suspend: {{ .Values.suspend }}
  {{- end }}
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: example.com/billing:{{ .Values.tag }}
