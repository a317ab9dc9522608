-- Argo CD's health check for batch/CronJob, for clusters in which tasks share CronJobs' slots.
-- docs/guides/gitops.md says how to install it.
--
-- Argo CD's own check takes a lastScheduleTime after the last success for a failed run. But a task
-- also moves that time for a slot that it reserves or skips. Such a CronJob has ontick's mark, and
-- its task reports the failures.

local status = obj.status or {}
local last = status.lastScheduleTime

if obj.spec.suspend then
  return { status = "Healthy", message = "The CronJob is suspended." }
end

if (obj.metadata.annotations or {})["ontick.dev/last-slot"] then
  return { status = "Healthy", message = "A ScheduledTask shares the slots, and has the results." }
end

if status.active and status.active[1] then
  return { status = "Healthy", message = "A Job is running." }
end

if last and (not status.lastSuccessfulTime or status.lastSuccessfulTime < last) then
  return { status = "Degraded", message = "The last Job did not succeed." }
end
return { status = "Healthy", message = "The CronJob waits for its next slot." }
