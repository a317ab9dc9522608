image:
  # No image is published. `make release` sets your own here; in a clone it is required.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # Such as sha256:1f0c...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What a cluster has only once. Helm never deletes any of it: not on uninstall, and not when one of
# these is turned off later.
api:
  # The CRD and the two below. Set this to false in every release but one.
  install: true
  # Let only those who may create Jobs in a namespace create a task there, or change its spec.
  # Let nobody make a request in another user's name.
  admissionPolicy: true
  # Add ScheduledTasks to the built-in view, edit and admin roles.
  userRoles: true
  # Let a namespace's admin install an operator with the direct launcher. Every admin can then
  # write the status of the Jobs in their namespace.
  adminsMayLaunchDirectly: false

# The flags of `ontick operator`.
operator:
  # False installs the API alone, for teams that run their own operators.
  install: true
  # The namespaces to serve, with a Role in each. Empty means all, with a ClusterRole.
  namespaces: []
  # An admission policy keeps the operator from creating or changing Jobs and pods in these
  # namespaces, such as [kube-system]. It needs a cluster's admin to install.
  forbiddenNamespaces: []
  # Serve only the tasks that match this label selector, such as "shard=a".
  selector: ""
  leaderElect:
    # By default the release's namespace.
    namespace: ""
    # By default the Deployment's name, so that a change of scope keeps one leader.
    name: ""
    # How long a standby waits for a leader that has gone silent.
    duration: 15s
  # Named limits on running attempts, such as {database: 4}.
  pools: {}
  # The limit on all running attempts. By default there is none.
  maxRunning: null
  # The prepareAhead of tasks that set none, such as 2m.
  prepareAhead: ""
  # The most Jobs that may wait for the Job controller, or pods for the scheduler, at once.
  # By default 200. Below that, the number adapts to how fast the cluster takes them.
  launchWindow: null
  # Who creates pods: job-controller, or direct for the operator itself. That is faster on a
  # control plane with default rate limits, and gives the operator the right to create pods.
  launcher: job-controller
  # How often watches are renewed, and so how soon a dead one is noticed.
  watchTimeout: 30s
  # Where /healthz, /readyz and /metrics are served. With no host, on both IPv4 and IPv6.
  listen: ":8080"
  # text or json.
  logFormat: json
  # debug, info, warning or error.
  logLevel: info
  # Export gauges for each task. Without them, alerts count tasks but cannot name them.
  taskMetrics: true
  # The labels of a task to copy to ontick_task_info and to its alerts. [team] gives label_team.
  metricLabels: []

rbac:
  # Create the operator's roles and bindings.
  create: true
  # Whether the operator may write the status of Jobs after a switch back from the direct launcher.
  # By default `helm upgrade` keeps that right if the launcher was direct. Argo CD and
  # `helm template` cannot see that: there, set true until the last direct Job has ended.
  finishDirectJobs: null
serviceAccount:
  create: true
  # By default the Deployment's name.
  name: ""
  annotations: {}

# One replica leads; the others keep warm caches.
replicas: 2
podDisruptionBudget:
  enabled: true
# There is no CPU limit, because throttling would make runs late.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi
# A constraint without a labelSelector gets that of the release's pods.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
    nodeTaintsPolicy: Honor
    matchLabelKeys: [pod-template-hash]
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# Further variables for the operator's container.
env: []
# These meet the restricted Pod Security profile. The user comes from the image, or from the
# platform where it assigns one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# History, logs, notifications and web pages, for the same tasks as operator.namespaces and
# operator.selector name. See docs/guides/console.md.
console:
  enabled: false
  # More than one needs PostgreSQL.
  replicas: 1
  # Show buttons to run, cancel, replay, dismiss, pause, resume and skip. The console's account
  # gains the right to patch tasks, and an admission policy limits that to requests.
  actions: false
  # token: viewers sign in with a Kubernetes token. proxy: an authenticating proxy names them.
  auth: token
  # With auth: token, accept only tokens made for this audience, such as ontick-console.
  # By default those for the API server.
  tokenAudience: ""
  proxy:
    # With auth: proxy or with sso, a Secret with the word by which the proxy proves itself.
    existingSecret: ""
    key: secret
    # Empty means the default of the flag, such as --proxy-user-header.
    userHeader: ""
    groupsHeader: ""
    userPrefix: ""
    groupsPrefix: ""
  # Single sign-on, by oauth2-proxy in the console's pod. It takes the place of auth. The Secret
  # of proxy.existingSecret must also have the keys client-secret and cookie-secret.
  sso:
    enabled: false
    # Your OIDC provider. Register externalUrl + /oauth2/callback there.
    issuerUrl: ""
    clientId: ""
    scopes: [openid, email, profile, groups]
    # The claims that your API server takes as the user and the groups.
    userClaim: email
    groupsClaim: groups
    # How long a sign-in lasts, and so how long a change of groups can go unnoticed.
    sessionLength: 8h
    # Required. Your copy of the image of oauth2-proxy. Version 7.15.1 is tested.
    image: ""
    port: 4180
    resources:
      requests:
        cpu: 10m
        memory: 32Mi
      limits:
        memory: 128Mi
  # An Ingress for the host of externalUrl.
  ingress:
    enabled: false
    className: ""
    # The Secret with its certificate. Empty means the Ingress controller's default.
    tlsSecret: ""
    annotations: {}
  # The base of links in notifications, such as https://ontick.example.com.
  externalUrl: ""
  # How long runs are kept.
  retention: 30d
  # How much of the end of each attempt's log is kept. With 0 the console gets no right on pods.
  logBytes: 65536
  database:
    # A Secret with a URL such as postgresql://USER:PASSWORD@HOST/NAME. Without it, SQLite is used.
    existingSecret: ""
    key: url
    # A Secret with the CA that signed PostgreSQL's certificate. This turns on sslmode=verify-full.
    ca:
      existingSecret: ""
      key: ca.crt
    # Copy the history from the SQLite volume to PostgreSQL, before the console starts.
    copyFromVolume: false
    # The most that the history may take, such as 20Gi. Then the oldest logs are dropped.
    # By default persistence.size; with existingClaim, the disk; with PostgreSQL, no limit.
    maxBytes: ""
  # The volume for SQLite. Without it, the history is lost with the pod.
  persistence:
    enabled: true
    size: 10Gi
    # By default the cluster's. SQLite needs a disk: it is not safe on NFS.
    storageClass: ""
    # Use this PersistentVolumeClaim, and create none.
    existingClaim: ""
  notify:
    # A Secret with the routes file. The console reads it again when it changes.
    existingSecret: ""
    key: routes.yaml
  # With no host, on both IPv4 and IPv6.
  listen: ":8081"
  service:
    type: ClusterIP
    annotations: {}
  serviceAccount:
    create: true
    # By default the name of the console's Deployment.
    name: ""
    annotations: {}
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 512Mi
  # fsGroup lets the console write to its volume. Set it to null where the platform assigns one.
  podSecurityContext:
    runAsNonRoot: true
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # Further variables for the console's container.
  env: []

# Lets traffic reach only the one port of the operator, and of the console.
networkPolicy:
  enabled: false
  # Who may connect, as in a NetworkPolicy's from. Empty means every pod.
  operatorFrom: []
  consoleFrom: []
  # Egress rules for both. They must allow the API server and DNS, and for the console its database,
  # receivers and OIDC provider. Empty means no limit.
  egress: []

# The name of the Deployment and its companions. By default it follows from the release's.
fullnameOverride: ""

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  # The labels by which your Prometheus selects ServiceMonitors.
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  # The labels by which your Prometheus selects PrometheusRules.
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # The job label of the operator's series. By default the ServiceMonitor's: NAMESPACE/NAME.
  job: ""
  # How long a slot or run may wait before OntickTaskOverdue fires. Less than 15m counts as 15m.
  overdueFor: 15m
  # Where people can read docs/troubleshooting.md, such as in your copy of this repository.
  # An alert's runbook_url then leads to its section, unless the task has a runbook of its own.
  runbookUrl: ""
# A ConfigMap with a Grafana dashboard.
dashboard:
  enabled: false
  # The labels by which Grafana's sidecar finds dashboards.
  labels: {grafana_dashboard: "1"}
