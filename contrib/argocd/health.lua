-- Argo CD's health check for ontick.dev/ScheduledTask. docs/guides/gitops.md says how to install it.
--
-- A task is healthy when it is valid and being scheduled. Failed runs and suspensions leave it
-- healthy, because either would otherwise hold up the sync that puts it right. The message
-- still names each of its problems.

local status = obj.status or {}

if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for an ontick operator to see this spec." }
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" then
    conditions[condition.type] = condition
  end
end

local problems, stalled = {}, false
for _, problem in ipairs(status.problems or {}) do
  table.insert(problems, problem.type .. ": " .. problem.message)
  stalled = stalled or problem.type == "Stalled"
end
local message = problems[1] and table.concat(problems, ". ") or status.message

if conditions.Stalled then
  -- The operator lists no problem in the first minute of a hand-over from a CronJob.
  local handing_over = conditions.Stalled.reason == "CronJobActive" and not stalled
  return { status = handing_over and "Progressing" or "Degraded", message = message }
end
return { status = conditions.Ready and "Healthy" or "Progressing", message = message }
