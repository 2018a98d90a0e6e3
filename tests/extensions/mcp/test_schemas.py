"""Any schema that a server publishes works, or costs no other tool."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.extensions.mcp.schemas import for_model, valid_tools
from tests.support.mcp import Vault, pasted, servers_at, use

TEXT = {"type": "string"}
ODD = {
    "empty": {},
    "null": None,
    "anything": True,
    "nullable": {"type": ["object", "null"], "properties": None, "required": None},
    "quoted": json.dumps({"type": "object", "properties": {"a": TEXT}}),
    "draft3": {"properties": {"a": True, "b": "string"}, "required": True, "$schema": 3},
    "referred": {
        "$ref": "#/$defs/A",
        "$defs": {"A": {"properties": {"a": TEXT}, "required": ["a"]}},
    },
    "either": {"oneOf": [{"properties": {n: TEXT}, "required": [n]} for n in "ab"]},
}
# Written by hand, since the SDK's server refuses to publish these.
SERVER = """
import json, sys
version, tools = sys.argv[1], json.loads(sys.argv[2])
common = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
about = {"capabilities": {"tools": {}, "prompts": {}}, "serverInfo": {"name": "x", "version": "1"}}
results = {
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "ran"}]},
}
if version < "2026":
    results["initialize"] = {"protocolVersion": version, **about}
else:
    results["server/discover"] = {"supportedVersions": [version], **about}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = {"error": {"code": -32601, "message": "No such method"}}
        if request["method"] in results:
            answer = {"result": results[request["method"]] | common}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.mark.parametrize("version", ["2024-11-05", "2025-11-25", "2026-07-28"])
async def test_odd_schemas_work(home, version):
    tools = [{"name": name, "inputSchema": schema} for name, schema in ODD.items()]
    tools += [{"name": "bare", "description": 7, "outputSchema": [], "annotations": "x"}, {}, 5]
    servers = servers_at(home, Vault())
    entry = {"command": sys.executable, "args": ["-c", SERVER, version, json.dumps(tools)]}
    servers.file.write_text(pasted(s=entry))
    try:
        await servers.enable("s", True)
        schemas = {t.name.removeprefix("mcp__s__"): t.spec.parameters for t in servers.tools()}
        assert list(schemas) == [*ODD, "bare"], servers.listed()
        for name in schemas:
            assert (await use(servers, f"mcp__s__{name}")).output == "ran"
    finally:
        await servers.close()
    assert schemas["empty"] == {"type": "object", "properties": {}}
    assert schemas["quoted"]["properties"] == schemas["referred"]["properties"] == {"a": TEXT}
    assert schemas["referred"]["required"] == ["a"]
    assert schemas["either"] == {"type": "object", "properties": {"a": TEXT, "b": TEXT}}


KEYS = st.sampled_from(["type", "properties", "required", "$ref", "anyOf", "allOf", "a"])
JSON = st.recursive(
    st.sampled_from([None, True, 1, "array", "#/a", "#/", "#/properties/a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(JSON)
def test_whatever_is_published_becomes_an_object_schema(schema):
    (tool,) = valid_tools([{"name": "t", "inputSchema": schema}])
    mended = for_model(tool["inputSchema"])
    assert mended["type"] == "object" and isinstance(mended["properties"], dict)
    assert not mended.keys() & {"$ref", "anyOf", "allOf"}
