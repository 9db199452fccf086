{{- if eq .Values.kind "Deployment" }}
{{- if and .Values.steering.enabled (eq (int .Values.steering.port) (int .Values.metrics.port)) }}
{{- fail "steering.port and metrics.port must differ" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  # The Service must lead to the one process that steers.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  template:
    {{- include "trimtab.rebalancer" . | nindent 4 }}
{{- else if eq .Values.kind "Job" }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job's template cannot be changed, so each revision has its own.
  name: {{ include "trimtab.fullname" . }}-{{ .Release.Revision }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
spec:
  {{- include "trimtab.jobSpec" . | nindent 2 }}
{{- else }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.cronJob.schedule | quote }}
  {{- with .Values.cronJob.timeZone }}
  timeZone: {{ . | quote }}
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- include "trimtab.jobSpec" . | nindent 6 }}
{{- end }}
