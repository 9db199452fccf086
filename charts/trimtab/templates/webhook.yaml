{{- range ternary (list "steering" "quota") list .Values.steering.enabled }}
---
# Empty until Trimtab needs it, and fills it in with a certificate of its own. Because it exists,
# Trimtab needs no permission to create webhook configurations.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: trimtab-{{ . }}
  labels:
    {{- include "trimtab.labels" $ | nindent 4 }}
    trimtab.dev/installation: {{ $.Release.Namespace | quote }}
{{- end }}
