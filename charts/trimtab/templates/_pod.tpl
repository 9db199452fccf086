{{/* Takes root, component, serviceAccount and args. */}}
{{- define "trimtab.pod" -}}
{{- $values := .root.Values -}}
{{- $isOperator := eq (first .args) "operator" -}}
{{- $steers := and $values.steering.enabled (eq .component "rebalancer") -}}
metadata:
  labels:
    {{- $own := set (include "trimtab.labels" .root | fromYaml) "app.kubernetes.io/component" .component }}
    {{- toYaml (merge $own $values.podLabels) | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ .serviceAccount | quote }}
  restartPolicy: {{ ternary "Always" "Never" $isOperator }}
  # Time to let a wave land and to clean up.
  terminationGracePeriodSeconds: 75
  enableServiceLinks: false
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $values $field }}
  {{ $field }}:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  containers:
    - name: trimtab
      {{- with $values.image }}
      image: {{ printf "%s%s" .repository (ternary (printf "@%s" .digest) (printf ":%s" (.tag | default $.root.Chart.AppVersion)) (not (empty .digest))) | quote }}
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      args:
        {{- toYaml .args | nindent 8 }}
        {{- if $steers }}
        - --steer-service={{ include "trimtab.fullname" .root }}:{{ $values.steering.port }}
        {{- end }}
      {{- if or $steers $isOperator }}
      ports:
        {{- if $steers }}
        - {name: webhook, containerPort: {{ $values.steering.port }}}
        {{- end }}
        {{- if $isOperator }}
        - {name: metrics, containerPort: {{ $values.metrics.port }}}
        {{- end }}
      {{- end }}
      {{- if $isOperator }}
      startupProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 2
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 20
        timeoutSeconds: 10
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      resources:
        {{- toYaml $values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
  volumes:
    # The webhook's key passes through here.
    - name: tmp
      emptyDir: {medium: Memory, sizeLimit: 16Mi}
{{- end -}}

{{- define "trimtab.rebalancer" -}}
{{- $args := list "run" -}}
{{- if eq .Values.kind "Deployment" -}}
{{- $args = list "operator" (printf "--http-port=%v" .Values.metrics.port) -}}
{{- else if eq .Values.kind "Job" -}}
{{- $args = list "run" "--wait-for-policy=2m" -}}
{{- end -}}
{{- include "trimtab.pod" (dict "root" . "component" "rebalancer" "serviceAccount" (include "trimtab.serviceAccount" .) "args" $args) -}}
{{- end -}}

{{- define "trimtab.jobSpec" -}}
backoffLimit: {{ .Values.job.backoffLimit }}
podFailurePolicy:
  rules:
    # Bad input stays bad.
    - action: FailJob
      onExitCodes: {operator: In, values: [2]}
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
template:
  {{- include "trimtab.rebalancer" . | nindent 2 }}
{{- end -}}
