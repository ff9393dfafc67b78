"""The operator of PluginKind."""

import json
from pathlib import Path

from model import PluginType
from pintle import Child, Context, Desired, Existing, Json, Kind, Operator, decode, encode
from pintle.kinds import CONFIG_MAP


def reconcile(object: Json, cx: Context) -> Desired:
    """Says all that the parent should have. For a start, that is a ConfigMap of what it asks for."""
    parent = decode(PluginType, object)
    name, namespace = parent.metadata["name"], parent.metadata.get("namespace", "default")
    data = {"spec": json.dumps(encode(PLUGIN_SPEC), sort_keys=True)}
    return Desired([Child(CONFIG_MAP, name, {"data": data}, namespace=namespace)])


# This runs when the plugin is built. Later it has no files.
crd = json.loads(Path(__file__).with_name("crd.json").read_bytes())
kind = Kind("PLUGIN_GROUP/PLUGIN_VERSION", "PluginKind", "PLUGIN_PLURAL", namespaced=crd["spec"]["scope"] != "Cluster")
operator = Operator("PLUGIN_NAME", "0.1.0", Existing(kind, crd=crd), reconcile, children=[CONFIG_MAP])
