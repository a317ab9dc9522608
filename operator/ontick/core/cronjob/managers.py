"""Which tool keeps applying a live CronJob or task."""

from ontick.api.model import Json

ARGO_CD, FLUX = "Argo CD", "Flux"
# Flux applies a HelmRelease through Helm, so it is looked for first.
_SIGNS = {
    FLUX: {"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"},
    ARGO_CD: {"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd-controller"},
    "Helm": {"meta.helm.sh/release-name"},
}
_FIELD_MANAGERS = {
    "kustomize-controller": FLUX,
    "helm-controller": FLUX,
    "argocd-controller": ARGO_CD,
    "helm": "Helm",
}


def applier_of(metadata: Json) -> str | None:
    """Told by the field managers alone, since a task has the labels of its CronJob."""
    writers = (entry.get("manager") for entry in metadata.get("managedFields") or ())
    return next(filter(None, map(_FIELD_MANAGERS.get, writers)), None)


def manager_of(metadata: Json) -> str | None:
    """Told by the labels, annotations and field managers that each tool leaves."""
    labels = metadata.get("labels") or {}
    writers = (entry.get("manager") for entry in metadata.get("managedFields") or ())
    found = {*labels, *(metadata.get("annotations") or ()), *writers}
    by_label = "Helm" if labels.get("app.kubernetes.io/managed-by") == "Helm" else None
    return next((tool for tool, signs in _SIGNS.items() if signs & found), by_label)
