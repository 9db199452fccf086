{{- if .Values.crds.enabled }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- /* Helm never upgrades crds/, so it is a template. Deleting it would delete every policy. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- toYaml $crd }}
{{- end }}
