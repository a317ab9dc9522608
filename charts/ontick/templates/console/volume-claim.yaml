{{- if include "ontick.console.enabled" . }}
{{- $persistence := .Values.console.persistence }}
{{- $database := .Values.console.database }}
{{- if and $persistence.enabled (not $persistence.existingClaim) (or $database.copyFromVolume (not $database.existingSecret)) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "ontick.console.metadata" . | nindent 2 }}
  # The history cannot be rebuilt from the cluster, so an uninstall leaves it.
  annotations:
    {{- include "ontick.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $persistence.size }}
{{- end }}
{{- end }}
