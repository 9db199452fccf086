{{- $metrics := .Values.metrics }}
{{- if and (ne .Values.kind "Deployment") (or $metrics.serviceMonitor.enabled $metrics.rules.enabled $metrics.dashboard.enabled) }}
{{- fail "only kind=Deployment serves metrics; a Job's or CronJob's results are in the policy's status" }}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
    {{- with $metrics.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - {port: metrics, interval: {{ $metrics.serviceMonitor.interval | quote }}}
{{- end }}
{{- if $metrics.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
    {{- with $metrics.rules.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "GATED_SECONDS" (toString (int $metrics.rules.gatedSeconds)) | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
    {{- with $metrics.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  trimtab.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
