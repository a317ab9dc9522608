# Argo CD's actions for ontick.dev/ScheduledTask. docs/guides/gitops.md says how to install them.
#
# A run, and the end of a timed pause, are requests. The token holds the task's version, so
# a double click acts once. Answered requests of earlier actions are removed.
discovery.lua: |
  local phase = (obj.status or {}).phase
  local watches = (obj.spec.cronJobRef or {}).mode == "Watch"
  local paused = obj.spec.suspend == true or (obj.status or {}).suspendedUntil ~= nil
  return {
    run = { disabled = phase == nil or obj.spec.cancel == true },
    suspend = { disabled = phase == nil or watches or obj.spec.suspend == true },
    resume = { disabled = not paused },
  }
definitions:
  - name: run
    action.lua: |
      local annotations = obj.metadata.annotations or {}
      for _, answer in ipairs(obj.status.requests or {}) do
        if answer.token >= "argocd-" and answer.token < "argocd." then
          annotations["request.ontick.dev/" .. answer.token] = nil
        end
      end
      annotations["request.ontick.dev/argocd-" .. obj.metadata.resourceVersion] = "run"
      obj.metadata.annotations = annotations
      return obj
  - name: suspend
    action.lua: |
      obj.spec.suspend = true
      return obj
  - name: resume
    action.lua: |
      obj.spec.suspend = false
      if obj.status.suspendedUntil == nil then
        return obj
      end
      local annotations = obj.metadata.annotations or {}
      for _, answer in ipairs(obj.status.requests or {}) do
        if answer.token >= "argocd-" and answer.token < "argocd." then
          annotations["request.ontick.dev/" .. answer.token] = nil
        end
      end
      annotations["request.ontick.dev/argocd-" .. obj.metadata.resourceVersion] = "resume"
      obj.metadata.annotations = annotations
      return obj
