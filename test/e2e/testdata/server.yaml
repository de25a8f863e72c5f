apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{.Name}}
spec:
  selector:
    matchLabels: {app: {{.Name}}}
  template:
    metadata:
      labels: {app: {{.Name}}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 70 # The user postgres, which Redis does not mind.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: {{.Image}}
          command: [sh, -ec, {{printf "%q" .Script}}]
          workingDir: /scratch
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          readinessProbe:
            tcpSocket: {port: {{.Port}}}
            periodSeconds: 1
          volumeMounts:
            - {name: scratch, mountPath: /scratch} # Not /tmp: a stand-in image has its programs at the checkout's path.
            {{- if .Secret}}
            - {name: secret, mountPath: /secret}
            {{- end}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- if .Secret}}
        - {name: secret, secret: {secretName: {{.Secret}}}}
        {{- end}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{.Name}}
spec:
  selector: {app: {{.Name}}}
  ports:
    - port: {{.Port}}
