# Health of Pintle's parents in Argo CD. Give each parent kind a key, GROUP_KIND, with the same script:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file deploy/gitops/argocd-cm.yaml
data:
  resource.customizations.health.stable.example.com_CronTab: &parent |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function is(name, value)
      return conditions[name] ~= nil and conditions[name].status == value
    end
    local function because(health, name)
      return {status = health, message = conditions[name].message or conditions[name].reason}
    end

    if (obj.metadata.annotations or {})["pintle.dev/paused"] == "true" then
      return {status = "Suspended", message = "Paused"}
    elseif status.observedGeneration ~= obj.metadata.generation or conditions.Ready == nil then
      return {status = "Progressing", message = "Waiting for the plugin to see this generation"}
    elseif is("Stalled", "True") then
      return because("Degraded", "Stalled")
    elseif is("Reconciled", "False") then
      return because("Degraded", "Reconciled")
    elseif is("Ready", "True") then
      return because("Healthy", "Ready")
    end
    return because("Progressing", "Ready")
  resource.customizations.health.app.example.com_MyApp: *parent
  resource.customizations.health.example.com_SampleDB: *parent
