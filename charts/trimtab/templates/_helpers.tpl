{{/* Short enough for the suffixes that Jobs and CronJobs add. */}}
{{- define "trimtab.fullname" -}}
{{- ternary .Release.Name (printf "%s-trimtab" .Release.Name) (contains "trimtab" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{- define "trimtab.labels" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: rebalancer
{{- end -}}

{{- define "trimtab.metadata" -}}
name: {{ include "trimtab.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "trimtab.labels" . | nindent 2 }}
{{- end -}}

{{- define "trimtab.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "trimtab.fullname" .) -}}
{{- end -}}
