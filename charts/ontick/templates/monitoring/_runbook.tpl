{{- /*
Ends an alert's description with its section of the troubleshooting page, and adds runbook_url if
that page has an address. Takes a list of the root and the section's anchor.
*/}}
{{- define "ontick.runbook" -}}
{{- $anchor := last . -}}
{{- printf " (help in docs/troubleshooting.md#%s)" $anchor }}
{{- with (first .).Values.prometheusRule.runbookUrl }}
{{- printf "runbook_url: %q" (printf "%s#%s" . $anchor) | nindent 12 }}
{{- end }}
{{- end }}
