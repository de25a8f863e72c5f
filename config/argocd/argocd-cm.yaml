# A health check for Argo CD. Merge it into Argo CD's own settings:
#   kubectl patch configmap argocd-cm -n argocd --patch-file config/argocd/argocd-cm.yaml
data:
  resource.customizations.health.cacheguard.dev_CacheGuard: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator"}
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready or {message = "Waiting for the operator"}
    if conditions.Stalled ~= nil and conditions.Stalled.status == "True" then
      return {status = "Degraded", message = ready.message}
    elseif ready.status ~= "True" then
      return {status = "Progressing", message = ready.message}
    elseif obj.spec.suspend then
      return {status = "Suspended", message = ready.message}
    end
    return {status = "Healthy", message = ready.message}
