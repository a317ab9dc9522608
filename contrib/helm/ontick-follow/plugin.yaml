# A post-renderer for Helm 4. It suspends each CronJob of a chart, and adds a task that follows it.
apiVersion: v1
type: postrenderer/v1
name: ontick-follow
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ontick
      args: [convert, --follow, --filename=-]
